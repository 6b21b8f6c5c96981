"""The layers, mouse, keys, readers and writers that tie a session to a napari viewer."""
