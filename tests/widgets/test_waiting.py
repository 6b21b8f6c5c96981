from threading import Event

import pytest
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QPushButton

from napari_histolex.progress import Cancelled
from napari_histolex.widgets.common.waiting import wait_for


def test_the_window_answers_while_it_waits_and_can_cancel(qtbot):
    pressed = Event()

    def work(progress):
        pressed.wait(60)
        progress.check()

    def press_cancel():
        QApplication.activeModalWidget().findChild(QPushButton).click()
        pressed.set()

    QTimer.singleShot(0, press_cancel)
    with pytest.raises(Cancelled):
        wait_for("Saving", work)
    assert wait_for("Saving", lambda _: 7) == 7
