"""A form for any flat pydantic model, so that a new setting needs no new widget."""

import re
from collections.abc import Collection
from functools import partial
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, LineEdit
from magicgui.widgets.bases import ValueWidget
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QLabel, QWidget

from .parts import plain_tip

AUTOMATIC = "automatic"


class SettingsForm(QWidget):
    """Writes into `options` what differs from the defaults. The model parses and checks it when it is used."""

    edited = Signal()
    #: A choice is made, or a text is complete.
    finished = Signal()

    def __init__(self, model: type[BaseModel], options: dict[str, Any], *, without: Collection[str] = ()) -> None:
        super().__init__()
        self._model, self._options = model, options
        self.fields: dict[str, ValueWidget] = {}
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, field in model.model_fields.items():
            if name in without:
                continue
            widget = self.fields[name] = _widget(field)
            widget.changed.connect(partial(self._store, name))
            if isinstance(widget, LineEdit):
                widget.native.editingFinished.connect(self.finished)
            label = QLabel(field.title or name)
            for each in (label, widget.native):
                each.setToolTip(plain_tip(field.description or label.text()))
            layout.addRow(label, widget.native)
        self.refresh()

    def refresh(self, usual: BaseModel | None = None) -> None:
        """`usual` has what the empty fields stand for, where that is known."""
        for name, widget in self.fields.items():
            default, value = self._model.model_fields[name].default, self._options.get(name)
            with widget.changed.blocked():
                if isinstance(widget, LineEdit):
                    widget.value = _text(value)
                    widget.native.setPlaceholderText(_text(getattr(usual, name, default)) or AUTOMATIC * (not usual))
                elif usual and isinstance(widget, ComboBox) and default is None:
                    widget.native.setItemText(0, "none")
                    widget.value = value
                else:
                    widget.value = default if value is None else value

    def _store(self, name: str, value: object) -> None:
        value = value.strip() if isinstance(value, str) else value
        if isinstance(value, str) and get_origin(self._model.model_fields[name].annotation) is list:
            value = list(filter(None, re.split(r",?\s+|;\s*", value)))
        if value in (None, "", []):
            self._options.pop(name, None)
        else:
            self._options[name] = value
        self.edited.emit()
        if not isinstance(self.fields[name], LineEdit):
            self.finished.emit()


def _text(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_text, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _widget(field: FieldInfo) -> ValueWidget:
    if field.annotation is bool:
        return CheckBox()
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [(str(each), each) for kind in kinds if get_origin(kind) is Literal for each in get_args(kind)]
    if bool in kinds:
        choices += [("yes", True), ("no", False)]
    if choices:
        return ComboBox(choices=[(AUTOMATIC, None)] * (NoneType in kinds) + choices)
    # Unlike a spin box, text can be left empty for the default, and takes 0.001 as readily as 10000.
    text = LineEdit()
    text.native.setAcceptDrops(False)  # a dropped file is for the dock
    return text
