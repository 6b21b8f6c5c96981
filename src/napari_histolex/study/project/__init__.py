"""A project folder on the disk."""
