"""The result tables, by topic."""
