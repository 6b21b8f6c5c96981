"""Opening image files: the header at once, the pixels when they are first needed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...base.errors import HistolexError
from ...base.files import SOFTWARE, PathLike, existing_file, file_stamp
from ..images import Image
from .levels import reading
from .pictures import open_picture, picture_scan
from .scans import Scan, chosen_scan, scan_path, split_scan
from .slides import slide_scan
from .tiffs import tiff_scans
from .zarrs import is_zarr, zarr_scans

TIFF_SUFFIXES = (".tif", ".tiff", ".qptiff", ".btf", ".tf2", ".tf8")
SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".dcm", ".bif", ".vms", ".vmu", ".svslide")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".jp2", *TIFF_SUFFIXES, *SLIDE_SUFFIXES)
OVERLAY_SUFFIX = ".overlay.png"

_BIO_FORMATS = "export it as OME-TIFF from QuPath, or convert it to OME-Zarr with bioformats2raw"
_OWN_VIEWER = "export it as SVS or TIFF with the scanner's own software"
#: The formats that cannot be read, each with its name and the way to convert it.
UNREAD_FORMATS = {
    ".czi": ("Zeiss CZI", _BIO_FORMATS),
    ".zvi": ("Zeiss ZVI", _BIO_FORMATS),
    ".vsi": ("Olympus VSI", _BIO_FORMATS),
    ".oir": ("Olympus OIR", _BIO_FORMATS),
    ".nd2": ("Nikon ND2", _BIO_FORMATS),
    ".lif": ("Leica LIF", _BIO_FORMATS),
    ".isyntax": ("Philips iSyntax", "convert it to OME-Zarr with isyntax2raw, or export it as Philips TIFF"),
    ".i2syntax": ("Philips iSyntax", _OWN_VIEWER),
    ".kfb": ("KFBIO KFB", _OWN_VIEWER),
    ".sdpc": ("Sqray SDPC", _OWN_VIEWER),
    ".mdsx": ("Motic MDSX", _OWN_VIEWER),
    ".heic": ("HEIC", "export it as JPEG or PNG"),
}
# The last file with several scans. A TMA may have hundreds, and all are parsed to open one.
_many_scans: dict[object, list[Scan]] = {}


def read_image(path: PathLike, *, microns_per_pixel: float | None = None, scan: int | str | None = None) -> Image:
    """Open an image file, a slide or an OME-Zarr folder. Its pixels are read when they are needed.

    Parameters
    ----------
    path
        The file. It may end in the scan, as in ``slide.ome.tif#2``.
    microns_per_pixel
        The width of a pixel, in place of the one that the file states.
    scan
        The number, from 1, or the name of one of the file's scans. Without it, the first is read. A slide's label and
        overview are no scans.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "a.ome.tif"
    >>> tifffile.imwrite(path, np.ones((20, 30, 3), np.uint8), metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    >>> image = read_image(path)
    >>> image.shape, image.microns_per_pixel
    ((20, 30, 3), 0.5)
    """
    path = scan_path(Path(path), scan)
    file, wanted = split_scan(path)
    scans = scans_in(file)
    return scans[chosen_scan(scans, wanted, file)].image(path.name, microns_per_pixel)


def existing_image(path: Path, what: str = "image") -> Path:
    """The file or OME-Zarr folder that holds the image."""
    file, _ = split_scan(path)
    return file if is_zarr(file) else existing_file(file, what)


def scans_in(path: Path) -> list[Scan]:
    path, suffix = existing_image(path), path.suffix.lower()
    if suffix in UNREAD_FORMATS:
        name, remedy = UNREAD_FORMATS[suffix]
        raise HistolexError(f"The image {path} is in the format {name}, which Histolex cannot read; {remedy}.")
    with reading(path):
        if path.is_dir():
            return zarr_scans(path)
        if suffix in (*TIFF_SUFFIXES, ".svs"):
            key = path, file_stamp(path)
            scans = _many_scans.get(key) or tiff_scans(path)
            if len(scans) > 1 and all(set(scan.levels[0].files) == {path} for scan in scans):
                _many_scans.clear()
                _many_scans[key] = scans
            return scans
        return [slide_scan(path) if suffix in SLIDE_SUFFIXES else picture_scan(path)]


def each_scan(path: Path) -> list[Path]:
    """The scans that a path stands for. Each has one spelling, with its number if the file has several."""
    file, wanted = split_scan(path)
    if file.suffix.lower() in TIFF_SUFFIXES or is_zarr(file):
        with suppress(HistolexError):  # a damaged image is named when it is opened
            scans = scans_in(file)
            numbers = [chosen_scan(scans, wanted, file) + 1] if wanted else range(1, len(scans) + 1)
            return [scan_path(file, number) for number in numbers] if len(scans) > 1 else [file]
    return [path]


def as_image(data: Any, *, microns_per_pixel: float | None = None, name: str = "") -> Image:
    """Make an `Image` of whatever holds pixels.

    Parameters
    ----------
    data
        A path, an array (NumPy, Dask, Zarr), a list of pyramid levels or another `Image`.
    microns_per_pixel, name
        In place of those that it has.

    Examples
    --------
    >>> as_image(np.zeros((3, 20, 30)), microns_per_pixel=0.5).shape
    (20, 30, 3)
    """
    if isinstance(data, str | os.PathLike):
        data = read_image(data)
    if isinstance(data, Image):
        return data if microns_per_pixel is None and not name else data.described(microns_per_pixel, name)
    if isinstance(data, Sequence) and len(data) and len(getattr(data[0], "shape", ())) >= 2:
        levels = list(data)
    else:
        levels = [data if hasattr(data, "dtype") else np.asarray(data)]
    return Image(levels, microns_per_pixel=microns_per_pixel, name=name, whiten_fill=True)


def is_own_picture(path: Path) -> bool:
    """Whether the file is an overlay, a figure or a label image that Histolex exported."""
    if path.name.endswith(OVERLAY_SUFFIX):
        return True
    with suppress(HistolexError), reading(path):  # a damaged image is named when it is opened
        if path.suffix.lower() == ".png":
            with open_picture(path) as picture:
                return picture.info.get("Software") == SOFTWARE
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages.first
                is_mask = page.photometric == tifffile.PHOTOMETRIC.PALETTE and '"classes": [' in page.description
                return is_mask or page.software == SOFTWARE
    return False
