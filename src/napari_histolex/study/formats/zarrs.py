"""OME-Zarr folders, versions 0.1 to 0.5, alone or as bioformats2raw lays them out."""

from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import HistolexError
from ..windows import Window
from .levels import FileLevel, white_of
from .scans import Candidate, PixelSize, Scan, stated_size, tissue_scans

_DESCRIPTIONS = ("zarr.json", ".zattrs")
_MOST_CHUNKS = 32  # of the smallest level, by which a folder is known


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in _DESCRIPTIONS)


def zarr_scans(path: Path) -> list[Scan]:
    import zarr  # slow to import

    root = zarr.open_group(zarr.storage.LocalStore(path, read_only=True), mode="r", use_consolidated=False)
    numbered = takewhile(lambda group: isinstance(group, zarr.Group), (root.get(str(number)) for number in count()))
    if not (groups := [root] if _multiscale(root) else list(filter(_multiscale, numbered))):
        raise HistolexError(f"The folder {path} holds no OME-Zarr image; of a plate, give the folder of one field.")
    pictures = [_picture(group) for group in groups]
    return [_scan(path, groups[index], pictures[index]) for index in tissue_scans(pictures)]


def _multiscale(group: Any) -> Any:
    return next(iter(group.attrs.get("ome", group.attrs).get("multiscales", [])), None)


def _axes(group: Any) -> list[dict[str, str]]:
    """Before version 0.4 they were only names, and before 0.3 always the same five."""
    return [axis if isinstance(axis, dict) else {"name": axis} for axis in _multiscale(group).get("axes", "tczyx")]


def _picture(group: Any) -> Candidate:
    datasets = (described := _multiscale(group))["datasets"]
    return Candidate(
        str(described.get("name", "")), group[datasets[0]["path"]].shape[-2:], _size(group), len(datasets) > 1
    )


def _size(group: Any) -> PixelSize:
    described = _multiscale(group)
    steps = [
        step for owner in (described["datasets"][0], described) for step in owner.get("coordinateTransformations", [])
    ]
    scales = np.prod([step["scale"] for step in steps if "scale" in step] or [[0, 0]], axis=0)
    return stated_size((scales[axis], _axes(group)[axis].get("unit", "")) for axis in (-1, -2))


def _scan(path: Path, group: Any, picture: Candidate) -> Scan:
    is_channel = [axis.get("type") == "channel" or axis["name"].lower() == "c" for axis in _axes(group)[:-2]]
    arrays = [group[dataset["path"]] for dataset in _multiscale(group)["datasets"]]
    allowed = ((1, 3) if each else (1,) for each in is_channel)
    if not all(size in sizes for size, sizes in zip(arrays[0].shape[:-2], allowed, strict=True)):
        raise HistolexError(f"The image {path} has shape {arrays[0].shape}; export one grey or RGB plane.")
    if any("pickle" in str(array.metadata).lower() for array in arrays):
        raise HistolexError(f"The image {path} is stored with pickle, which can run code; export it again.")
    return Scan([ZarrLevel(path, array) for array in arrays], picture.size, name=picture.name)


class ZarrLevel(FileLevel):
    def __init__(self, path: Path, array: Any) -> None:
        super().__init__(path, (*array.shape[-2:], int(np.prod(array.shape[:-2]))), array.dtype)
        self._array = array
        self._check_piece(array.chunks[-2] * array.chunks[-1])

    def sample_files(self) -> list[Path]:
        """The folder's description, and some of this level's chunks."""
        chunks = sorted(file for file in (self.path / self._array.path).rglob("*") if file.is_file())
        described = [self.path / name for name in _DESCRIPTIONS if (self.path / name).is_file()]
        return described + chunks[:: len(chunks) // _MOST_CHUNKS + 1]

    def _read(self, window: Window) -> np.ndarray:
        try:
            return self._values(window)
        except RuntimeError, ValueError:  # those of the codecs
            values = np.full((*window.shape, self.shape[2]), white_of(self.dtype), self.dtype)
        side = self._array.chunks[-1]
        for tile in window.in_cells(side).times(side).tiles(side):
            try:
                values[tile.overlap(window).within(window).slices] = self._values(tile.overlap(window))
            except (RuntimeError, ValueError) as error:
                self._pass_over(tile, error)
        return values

    def _values(self, window: Window) -> np.ndarray:
        return np.moveaxis(self._array[..., *window.slices].reshape(self.shape[2], *window.shape), 0, 2)
