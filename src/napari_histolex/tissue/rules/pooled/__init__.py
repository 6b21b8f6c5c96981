"""The pooled rule: small dictionaries at several scales, pooled over orientations and cells, then read out."""
