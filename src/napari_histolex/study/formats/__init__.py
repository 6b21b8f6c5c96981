"""Image, slide and region files."""
