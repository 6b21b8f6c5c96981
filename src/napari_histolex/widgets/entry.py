"""The docks as napari's manifest names them. The libraries behind them take a second to load, so a thread does it."""

import sys
from importlib import import_module

from .common.waiting import wait_for

_SESSION = "napari_histolex.app.session"
_HOMES = dict.fromkeys(("Workbench", "AtLabel", "AtTrain", "AtReview", "AtCohort"), ".tissue.workbench")
_HOMES["SymptomDock"] = ".symptoms.dock"


def load_libraries() -> None:
    if _SESSION not in sys.modules:
        wait_for("Starting Histolex", lambda _: import_module(_SESSION), cancellable=False)


def __getattr__(name: str) -> type:
    if name not in _HOMES:
        raise AttributeError(name)
    load_libraries()
    return getattr(import_module(_HOMES[name], __package__), name)
