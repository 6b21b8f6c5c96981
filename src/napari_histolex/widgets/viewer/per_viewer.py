"""State that belongs to a viewer, and so outlives its docks."""

import inspect
from typing import Any, Self
from weakref import WeakValueDictionary

from napari.components import ViewerModel

_made: WeakValueDictionary[tuple[type, int], Any] = WeakValueDictionary()


class PerViewer:
    def __init__(self, viewer: ViewerModel) -> None:
        """Use `of`, so that docks share one."""

    @classmethod
    def of(cls, viewer: ViewerModel) -> Self:
        # Each dock is given its own proxy of the viewer, whereas events carry the real layers.
        viewer = inspect.unwrap(viewer)
        made = _made.get((cls, id(viewer)))
        if made is None:
            made = _made[cls, id(viewer)] = cls(viewer)
            # The viewer holds this closure, and so what was made lives as long as the viewer and no longer.
            viewer.events.title.connect(lambda _: made)
        return made
