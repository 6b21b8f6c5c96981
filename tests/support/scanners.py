"""Small files in the formats of scanners and of other programs."""

import numpy as np
import PIL.Image
import tifffile

# How a camera stores the picture under each orientation tag.
STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}
TILED = {"tile": (32, 32), "photometric": "rgb", "compression": "zlib", "metadata": None}


def halved(pixels):
    height, width = (size // 2 for size in pixels.shape[:2])
    return np.asarray(PIL.Image.fromarray(pixels[: 2 * height, : 2 * width]).reduce(2))


def pyramid(path, pixels, levels=2, **options):
    with tifffile.TiffWriter(path) as tiff:
        for level in range(levels):
            tiff.write(pixels, subfiletype=int(level > 0), **TILED | options)
            pixels = halved(pixels)
    return path


def photograph(path, pixels, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(STORED[orientation](pixels)).save(path, exif=exif, quality=100, subsampling=0)
    return path


def ome(path, *images):
    """Each image is its name, its pixels, and the width and height of a pixel."""
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for name, pixels, *sizes in images:
            stated = dict(zip(("PhysicalSizeX", "PhysicalSizeY"), sizes, strict=False))
            tiff.write(pixels, **TILED | {"metadata": {"Name": name, **stated}})
    return path


def ome_in_files(folder, pixels, companion=False):
    """A file for each colour."""
    names, (height, width) = [f"c{channel}.ome.tif" for channel in range(3)], pixels.shape[:2]
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    whole = (
        f'<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="{width}" '
        f'SizeY="{height}" SizeC="3" SizeZ="1" SizeT="1" PhysicalSizeX="0.5">{planes}</Pixels></Image>'
    )
    root = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    (folder / "a.companion.ome").write_text(root.format(9, whole))
    for c, name in enumerate(names):
        body = '<BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:9"/>' if companion else whole
        tifffile.imwrite(folder / name, pixels[..., c], description=root.format(c, body), metadata=None)
    return [folder / name for name in names]


def ome_zarr(path, pixels, version=3, sizes=(0.5, 0.5), name=""):
    import zarr

    group = zarr.open_group(path, mode="w", zarr_format=version)
    axes = [{"name": "t"}, {"name": "c", "type": "channel"}, *({"name": axis, "unit": "micrometer"} for axis in "yx")]
    datasets = []
    for level, values in enumerate([pixels, halved(pixels)]):
        group.create_array(str(level), data=np.moveaxis(values, 2, 0)[None], chunks=(1, 1, 32, 32))
        scale = [1, 1, sizes[1] * 2**level, sizes[0] * 2**level]
        datasets.append({"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]})
    described = {"multiscales": [{"name": name, "axes": axes, "datasets": datasets}]}
    group.attrs.update({"ome": described} if version == 3 else described)
    return path


def aperio(path, pixels, size="0.5", **options):
    description = f"Aperio Image Library v12\n{pixels.shape[1]}x{pixels.shape[0]} JPEG/RGB|AppMag = 20|MPP = {size}"
    tifffile.imwrite(path, pixels, description=description, **TILED | options)
    return path


def ventana(path, pixels, size=0.465):
    stated = f'<?xml version="1.0"?><Metadata><iScan Magnification="20" ScanRes="{size}" Z-layers="1"/></Metadata>'
    tags = {"extratags": [(700, "B", len(stated), stated.encode())], "software": "ScanOutputManager 1.1"}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels[:32, :32], description="Label Image", **TILED | tags)
        tiff.write(pixels, description="level=0 mag=20 quality=90", **TILED)
        tiff.write(halved(pixels), description="level=1 mag=10 quality=90", **TILED)
    return path


def philips(path, pixels, size=0.25):
    """The smaller level is padded to whole tiles."""

    def spacing(microns):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{microns / 1e3}" "{microns / 1e3}"</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(size * n)}</DataObject>' for n in (1, 2)
    )
    description = (
        '<?xml version="1.0"?><DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
        f'{spacing(size)}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array></Attribute>'
        "</DataObject></Array></Attribute></DataObject>"
    )
    small = halved(pixels)
    small = np.pad(small, [(0, -size % 32) for size in small.shape[:2]] + [(0, 0)], constant_values=255)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, description=description, software="Philips DP v1.0", **TILED)
        tiff.write(small, subfiletype=1, software="Philips DP v1.0", **TILED)
    return path


def leica(path, pixels, corner=(64, 32), size=0.5):
    """The scan starts at `corner` (x, y) of a larger canvas."""
    (height, width), nanometres = pixels.shape[:2], round(size * 1000)
    whole = [(edge + length + 64) * nanometres for edge, length in zip(corner, (width, height), strict=True)]

    def image(name, shape, ifd, extent, offset):
        return (
            f'<image name="{name}"><pixels sizeX="{shape[1]}" sizeY="{shape[0]}">'
            f'<dimension sizeX="{shape[1]}" sizeY="{shape[0]}" r="0" ifd="{ifd}"/></pixels>'
            f'<view sizeX="{extent[0]}" sizeY="{extent[1]}" offsetX="{offset[0]}" offsetY="{offset[1]}"/>'
            "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
            "<illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings></image>"
        )

    main = image("main", pixels.shape, 1, (width * nanometres, height * nanometres), np.multiply(corner, nanometres))
    description = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{whole[0]}" sizeY="{whole[1]}">{image("macro", (32, 32), 0, whole, (0, 0))}{main}'
        "</collection></scn>"
    )
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels[:32, :32], description=description, **TILED)
        tiff.write(pixels, resolution=(1e4 / size,) * 2, resolutionunit="CENTIMETER", **TILED)
    return path


def damage_tile(path, number, page=0):
    with tifffile.TiffFile(path) as tiff:
        offset, length = tiff.pages[page].dataoffsets[number], tiff.pages[page].databytecounts[number]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xaa" * length)
    return path
