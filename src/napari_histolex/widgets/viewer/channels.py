"""A colour image that its reader split into a layer for each channel, as OME-Zarr's does."""

from collections.abc import Sequence
from math import prod
from typing import Any

from napari.layers import Image, Layer

# What the file says or, where it says nothing, what napari gives to three channels.
_COLORMAPS = (["red", "green", "blue"], ["cyan", "magenta", "yellow"])


def is_channel(layer: Layer) -> bool:
    """Whether the layer is one plane that could be a third of a colour image."""
    one_plane = isinstance(layer, Image) and not layer.rgb and prod(layer.level_shapes[0][:-2]) == 1
    return one_plane and any(layer.colormap.name in names for names in _COLORMAPS)


def channels_from(layers: Sequence[Layer], first: Layer) -> list[Image]:
    """The red, green and blue layers that start with `first`, or none."""
    three = list(layers)[layers.index(first) :][:3]
    if not all(map(is_channel, three)) or [layer.colormap.name for layer in three] not in _COLORMAPS:
        return []
    kinds = [(layer.source.path, layer.dtype, layer.level_shapes.tolist()) for layer in three]
    return three if kinds.count(kinds[0]) == len(three) else []


def colour_layer(channels: Sequence[Image], **options: Any) -> Image:
    """The channels as one lazy RGB layer."""
    import dask.array  # slow to import, and seldom needed

    first = channels[0]
    pyramids = [list(layer.data) if layer.multiscale else [layer.data] for layer in channels]
    levels = [
        dask.array.stack([dask.array.asarray(each) for each in level], axis=-1)[(0,) * (first.ndim - 2)]
        for level in zip(*pyramids, strict=True)
    ]
    limits = (0, 255) if first.dtype == "uint8" else (0, max(layer.contrast_limits[1] for layer in channels))
    data = levels if first.multiscale else levels[0]
    return Image(data, rgb=True, multiscale=first.multiscale, contrast_limits=limits, **options)
