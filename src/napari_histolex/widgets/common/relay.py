"""Calls from any thread to the interface thread.

superqt's `ensure_main_thread` makes a QObject on the calling thread for each call, which can crash PySide6.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal, Slot


class _Relay(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @Slot(object)
    def _call(self, function: Callable[[], object]) -> None:
        function()


_relay = _Relay()


def post(function: Callable[..., object], *arguments: Any) -> None:
    """Have the interface thread call `function`, after whatever was posted before."""
    _relay.posted.emit(partial(function, *arguments))
