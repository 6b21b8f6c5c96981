"""Spreadsheets in and out, for studies and symptoms alike."""
