"""Slow work for napari's readers and writers, which must not return before it is done."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing
from threading import current_thread, main_thread

from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog

from ...app.scheduler import Scheduler
from ...progress import Progress
from .parts import text_label

_BRIEF_SECONDS = 0.05
_POLL_MS = 30
_STEPS = 100


def wait_for[Result](title: str, work: Callable[[Progress], Result], *, cancellable: bool = True) -> Result:
    """Do `work` on a thread, behind a dialog with its progress. Cancel raises `Cancelled`."""
    if not isinstance(QApplication.instance(), QApplication) or current_thread() is not main_thread():
        return work(Progress())
    fractions = [0.0]
    progress = Progress(lambda fraction, _: fractions.append(fraction))
    with closing(Scheduler()) as scheduler:
        future = scheduler.run(lambda: work(progress))
        if wait([future], _BRIEF_SECONDS).not_done:
            dialog, loop, poll = _dialog(title), QEventLoop(), QTimer()
            if not cancellable:
                dialog.setCancelButton(None)
                dialog.setRange(0, 0)
            dialog.canceled.connect(lambda: progress.cancel())
            poll.timeout.connect(lambda: loop.quit() if future.done() else dialog.setValue(int(_STEPS * fractions[-1])))
            poll.start(_POLL_MS)
            dialog.show()
            loop.exec()
            progress.cancel()  # the loop also ends when napari quits
            poll.stop()
            dialog.hide()
            dialog.deleteLater()
        return future.result()


def _dialog(title: str) -> QProgressDialog:
    dialog = QProgressDialog("", "Cancel", 0, _STEPS, QApplication.activeWindow())
    dialog.setLabel(text_label(title))
    dialog.setWindowTitle("Histolex")
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.setAutoReset(False)
    dialog.setMinimumWidth(320)
    return dialog
