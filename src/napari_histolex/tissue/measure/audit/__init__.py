"""Point counts that give each share and ratio an interval, however bad the map is."""

from .record import Audit

__all__ = ["Audit"]
