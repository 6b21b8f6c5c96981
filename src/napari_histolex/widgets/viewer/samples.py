"""File > Open Sample."""

from typing import Any

from ..entry import load_libraries


def colonic_glands() -> list[tuple[Any, dict[str, Any], str]]:
    """The image, which carries its regions for the docks, and a stand-in that shows them until a dock opens."""
    load_libraries()
    from ...study import rasterize
    from ...study.sample import SAMPLE_NAME, sample_classes, sample_image, sample_regions
    from .canvas import REGIONS, label_colormap
    from .images import LABELS, ROLE

    image, classes, regions = sample_image(), sample_classes(), sample_regions()
    stand_in = {
        "name": "Model-labelled regions",
        "metadata": {ROLE: REGIONS},
        "colormap": label_colormap([each.color for each in classes]),
        "opacity": 0.4,
    }
    return [
        (image, {"name": SAMPLE_NAME, "rgb": True, "metadata": {LABELS: (classes, regions)}}, "image"),
        (rasterize(regions, [each.name for each in classes], image.shape[:2]), stand_in, "labels"),
    ]
