"""The tissue workbench, with a file for each of its steps."""
