"""The keys. Each layer in napari has keys of its own, and ours are those of our layers."""

from collections.abc import Callable
from functools import partial

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.events import Event
from napari.utils.key_bindings import coerce_keybinding

from ...app.session import Session
from ...app.tools import TOOLS
from .canvas import Canvas
from .images import ROLE

type Action = Callable[[], object]

CLASS_KEYS, CANNOT_TELL_KEY = 9, "X"
_BRUSH_STEP = 1.25


class Keys:
    """To add a key, add it to `ours`.

    The keys that start labelling also work on an image. A Labels layer, the overlay included, keeps napari's.
    """

    def __init__(self, viewer: ViewerModel, session: Session, canvas: Canvas) -> None:
        toolbox, queue = session.toolbox, session.queue
        self.labelling: dict[str, Action] = {
            **{str(index + 1): partial(session.choose_class, index) for index in range(CLASS_KEYS)},
            "0": session.choose_ignore,
            **{tool.key: partial(session.choose_tool, tool) for tool in TOOLS},
        }
        self.ours: dict[str, Action] = {
            **self.labelling,
            "Control-Z": session.undo,
            "Control-Shift-Z": session.redo,
            "Enter": toolbox.finish,
            "Escape": session.escape,
            "[": partial(toolbox.scale_brush, 1 / _BRUSH_STEP),
            "]": partial(toolbox.scale_brush, _BRUSH_STEP),
            "T": session.training.train,
            "O": canvas.toggle_overlay,
            "A": queue.accept,
            "N": queue.next,
            CANNOT_TELL_KEY: partial(session.audits.answer, None),
        }
        _bind(viewer, {"PageDown": partial(session.step_image, 1), "PageUp": partial(session.step_image, -1)})
        for layer in viewer.layers:
            self._equip(layer)
        viewer.layers.events.inserted.connect(self._on_inserted)

    def _on_inserted(self, event: Event) -> None:
        self._equip(event.value)

    def _equip(self, layer: Layer) -> None:
        if isinstance(layer, Image):
            _bind(layer, self.ours if ROLE in layer.metadata else self.labelling)
        elif isinstance(layer, Labels) and ROLE in layer.metadata:
            _bind(layer, {key: self.ours[key] for key in "TOAN"})


def _bind(owner: Layer | ViewerModel, actions: dict[str, Action]) -> None:
    """A key that the user or another plugin has given to this layer or viewer stays theirs."""
    for key, action in actions.items():
        if coerce_keybinding(key) not in owner.keymap:
            owner.bind_key(key, _handler(action))


def _handler(action: Action) -> Callable[[object], None]:
    def on_key(_: object) -> None:
        action()

    return on_key
