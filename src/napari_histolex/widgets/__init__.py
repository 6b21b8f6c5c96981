"""The docks and napari's samples: the only package that imports Qt or napari.

`workspace` and `tools` know neither. A `ViewerSession` ties one `Workspace` to one viewer, and the docks observe it.
"""
