"""From pixels to a descriptor for each cell."""
