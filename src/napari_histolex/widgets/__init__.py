"""The docks, and napari's layers, readers and samples: the only package that imports Qt or napari.

A `ViewerSession` ties what is open and running to one viewer, and the docks observe it.
"""
