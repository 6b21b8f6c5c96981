"""Sparse coding and discriminative dictionary learning: arrays in, arrays out. Samples and atoms are rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
