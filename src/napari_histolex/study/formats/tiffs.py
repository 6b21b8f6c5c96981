"""TIFF in all its dialects: plain, pyramidal, OME, ImageJ's and the scanners'."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from xml.sax.saxutils import unescape

import numpy as np
import tifffile
from defusedxml.ElementTree import fromstring

from ...base.errors import HistolexError
from ...base.files import read_file
from ..frames import TURNS
from ..images import Image
from .levels import FileLevel, RawLevel, TiffLevel, check_whole, reading
from .pictures import picture_scan, turned_scan
from .scans import COARSEST_MICRONS, Candidate, PixelSize, Scan, stated_size, tissue_scans
from .slides import slide_scan

_PHOTOMETRIC = tifffile.PHOTOMETRIC
_GREY_OR_RGB = (_PHOTOMETRIC.MINISBLACK, _PHOTOMETRIC.MINISWHITE, _PHOTOMETRIC.RGB)
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_APERIO_CODECS = (tifffile.COMPRESSION.APERIO_JP2000_YCBC, tifffile.COMPRESSION.APERIO_JP2000_RGB)
_RESOLUTION_MICRONS = {2: 25_400.0, 3: 10_000.0, 4: 1000.0, 5: 1.0}
_LARGEST_STRIP, _MOST_METADATA = 16 << 20, 64 << 20

# Where that matters, OpenSlide reads the file.
tifffile.logger().addFilter(lambda record: record.levelno > logging.WARNING or "not stitched" not in str(record.msg))


def tiff_scans(path: Path) -> list[Scan]:
    with open_tiff(path) as tiff:
        page = tiff.pages.first
        check_whole([page])
        # OpenSlide places the parts of these, knows the colours of Aperio's JPEG 2000, and chooses among its planes.
        is_unusual = tiff.is_svs and (page.compression in _APERIO_CODECS or tiff.series[0].axes != "YXS")
        if tiff.is_scn or tiff.is_ndpi or is_unusual:
            return [slide_scan(path)]
        vendors = None
        if tiff.is_philips or tiff.is_bif or page.is_trestle:
            with suppress(HistolexError), reading(path):
                vendors = slide_scan(path)
        own = [each for each in tiff.series if _is_in(each, tiff)] or tiff.series
        candidates = [_candidate(tiff, series) for series in own]
        chosen = tissue_scans(candidates)
        if vendors and vendors.shape != candidates[chosen[0]].shape:  # its tiles overlap, and must be stitched
            return [vendors]
        scans, refusals = [], []
        for index in chosen:
            try:
                scan = _scan(path, own[index], vendors.size if vendors else candidates[index].size)
            except HistolexError as error:  # a fluorescence scan may lie beside a brightfield one
                refusals.append(error)
            else:
                scans.append(replace(scan, name=own[index].name))
        if not scans:
            raise refusals[0]
        if vendors and len(vendors.levels) == len(scans[0].levels):  # the smaller levels are padded to whole tiles
            for level, theirs in zip(scans[0].levels, vendors.levels, strict=True):
                level.downsample = theirs.downsample
        return scans


@contextmanager
def open_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    """An OME-TIFF over several files may keep its description in just one of them, or in a `.companion.ome`."""
    with tifffile.TiffFile(path) as tiff:
        if not (named := re.search(r"""BinaryOnly\b[^>]*\bMetadataFile=["']([^"']+)""", tiff.ome_metadata or "")):
            yield tiff
            return
    holder = path.with_name(Path(unescape(named[1])).name)
    if holder.suffix.lower() == ".ome" or not holder.is_file():
        description = read_file(holder, "description of the OME-TIFF", _MOST_METADATA).decode()
    else:
        with tifffile.TiffFile(holder) as tiff:
            description = tiff.ome_metadata or ""
    # With the holder's own id, tifffile would look for the holder's planes in this file.
    description = re.sub(r"""(<[\w:]*OME\b[^>]*\bUUID=["'])""", r"\1other-", description, count=1)
    with tifffile.TiffFile(path, omexml=description) as tiff:
        yield tiff


def tiff_orientation(series: tifffile.TiffPageSeries) -> int:
    """Slide viewers pass over the tag, so a pyramid's regions are in the pixels as they are stored."""
    return 1 if series.is_pyramidal or series.kind == "svs" else series.keyframe.tags.valueof("Orientation", 1)


def _is_in(series: tifffile.TiffPageSeries, tiff: tifffile.TiffFile) -> bool:
    """Each file of an OME-TIFF describes the images of all the others too."""
    pages = series if series.is_multifile else [series.keyframe]
    return any(page is not None and page.parent.filename == tiff.filename for page in pages)


def _candidate(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Candidate:
    shape = series.keyframe.imagelength, series.keyframe.imagewidth
    return Candidate(series.name, shape, _pixel_size(tiff, series), series.is_pyramidal)


def _scan(path: Path, series: tifffile.TiffPageSeries, size: PixelSize) -> Scan:
    page, orientation = series.keyframe, tiff_orientation(series)
    # tifffile gives other colour spaces as they are stored, except that a codec such as JPEG undoes its YCbCr.
    undone = page.photometric == _PHOTOMETRIC.YCBCR and page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS
    if not (page.photometric in _GREY_OR_RGB or undone):
        if page.index:
            raise HistolexError(f"The image {path} has its scan in other colours than grey or RGB; export it as RGB.")
        return replace(picture_scan(path), size=size)
    channels = _channels(path, series)
    levels = [_level(path, level, channels) for level in series.levels]
    inverted = page.photometric == _PHOTOMETRIC.MINISWHITE
    if not inverted and orientation not in TURNS:
        return Scan(levels, size)
    stored = Image(levels)

    def decode() -> np.ndarray:
        pixels = stored.read()
        if stored.unread:
            raise ValueError("some of its pixels are damaged")
        return 255 - pixels if inverted else pixels

    return turned_scan(path, stored.shape, orientation, decode, size)


def _level(path: Path, series: tifffile.TiffPageSeries, channels: int) -> FileLevel:
    """ImageJ stores a plane as one strip, and over 4 GB it lists only the first plane."""
    page = series.keyframe
    is_one_piece = series.is_truncated or (len(page.dataoffsets) == 1 and page.nbytes > _LARGEST_STRIP)
    if is_one_piece and not series.is_multifile and series.dataoffset is not None:
        return RawLevel(path, series, channels)
    return TiffLevel(path, list(series), channels)


def _channels(path: Path, series: tifffile.TiffPageSeries) -> int:
    """How many of the stored channels are colour and transparency. Stacks and fluorescence are neither."""
    page = series.keyframe
    channels = series.size // (page.imagelength * page.imagewidth)
    is_stack = page.imagedepth > 1 or any(
        axis in "ZT" and size > 1 for axis, size in zip(series.axes, series.shape, strict=True)
    )
    if page.photometric == _PHOTOMETRIC.RGB and channels == page.samplesperpixel and not is_stack:
        channels = 4 if page.extrasamples[:1] and page.extrasamples[0] in _ALPHAS else 3
    elif is_stack or not (channels in (1, 3) or (channels == 2 and set(page.extrasamples) & set(_ALPHAS))):
        raise HistolexError(f"The image {path} has shape {series.shape}; export one grey, RGB or RGBA plane.")
    if not series.is_truncated and None in series:
        raise HistolexError(f"The image {path} lacks some of its planes; copy it again, with any files that it names.")
    return channels


def _pixel_size(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> PixelSize:
    """What the format's own metadata state, and failing that the tags."""
    page = series.keyframe
    if found := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):  # Aperio writes its computer's comma
        return stated_size([(float(found[1].replace(",", ".")), "µm")])
    if tiff.is_imagej and (unit := (meta := tiff.imagej_metadata or {}).get("unit")) and all(page.resolution):
        if size := stated_size(
            zip((1 / each for each in page.resolution), (unit, meta.get("yunit", unit)), strict=True)
        ):
            return size
    elif size := stated_size(_ome_lengths(tiff, series) if series.kind == "ome" else []):
        return size
    elif series.kind in ("philips", "bif", "trestle") and series.mpp:
        return stated_size((size, "µm") for size in series.mpp)
    if (microns := _RESOLUTION_MICRONS.get(page.resolutionunit)) and "XResolution" in page.tags:
        sizes = (microns / each for each in page.resolution if each > microns / COARSEST_MICRONS)
        return stated_size((size, "µm") for size in sizes)
    return None


def _ome_lengths(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[tuple[float, str]]:
    """tifffile knows few of OME's units, and skips images without pixels. So the series is found by its size."""
    size = series.keyframe.imagewidth, series.keyframe.imagelength
    place = [each for each in tiff.series if each.keyframe.shape == series.keyframe.shape].index(series)
    with suppress(ValueError, LookupError):
        described = [
            each for each in _ome_pixels(tiff.ome_metadata) if (int(each["SizeX"]), int(each["SizeY"])) == size
        ]
        pixels, keys = described[place], ("PhysicalSizeX", "PhysicalSizeY")
        return [(float(pixels[key].replace(",", ".")), pixels.get(f"{key}Unit", "µm")) for key in keys if key in pixels]
    return []


@lru_cache(maxsize=1)
def _ome_pixels(description: str) -> list[dict[str, str]]:
    return [dict(each.attrib) for each in fromstring(description).iterfind("{*}Image/{*}Pixels")]
