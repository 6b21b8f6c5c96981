"""Screening, factorising and grouping symptoms, and the rival methods."""
