import numpy as np
import pytest
import shapely
from qtpy.QtCore import Qt


def test_live_update_queue_and_explanation(user, tissue):
    session, workspace = user.session, user.workspace
    image = user.open(tissue)
    review = user.step("Review")
    workspace.paint(shapely.box(10, 10, 80, 60), "Tumour")
    workspace.paint(shapely.box(120, 10, 200, 60), "Stroma")
    user.key(Qt.Key.Key_T)
    user.settle()
    for visible in (False, True):
        user.key(Qt.Key.Key_O)
        assert session.canvas.overlay_visible == visible

    workspace.paint(shapely.box(10, 70, 40, 100), "Tumour")
    assert session.results.overlay_is_stale
    user.until(lambda: not session.results.overlay_is_stale)

    user.page(review.why)
    revision = workspace.lessons
    user.drag(image, (80, 40), (80, 60), (80, 45))
    assert session.view.marker is None
    user.drag(image, (80, 40))
    user.until(lambda: review.why.reasons.cards)
    assert review.why.reasons.cards[0].title.startswith("This spot: Tumour")
    assert workspace.lessons == revision

    user.page(review.queue)
    other = user.open(np.ascontiguousarray(tissue[:, ::-1]))
    user.until(lambda: user.results.prediction is not None)
    user.click(review.queue.search_button)
    user.until(lambda: bool(session.queue.items))
    assert {item.entry.source.name for item in session.queue.items} == {image.name, other.name}
    user.key(Qt.Key.Key_N)
    for key in (Qt.Key.Key_2, Qt.Key.Key_A):
        item = session.queue.selected
        centre = item.place.geometry.centroid
        assert workspace.current is item.entry
        assert user.viewer.scene.camera.center[-2:] == pytest.approx((centre.y, centre.x), abs=1)
        user.key(key)
        expected = "Stroma" if key == Qt.Key.Key_2 else item.place.predicted
        assert [region.class_name for region in item.entry.annotation.regions(centre)] == [expected]

    # Undo takes back the answer on its own image, whichever one the next place is on.
    answered = session.queue.selected
    before = answered.entry.annotation.digest()
    user.key(Qt.Key.Key_A)
    session.queue.select(next(each for each in session.queue.items if each.entry is not answered.entry))
    elsewhere = workspace.current.annotation.digest(), workspace.current
    user.qtbot.keyClick(user.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert (session.queue.selected, answered.answer, workspace.current) == (answered, None, answered.entry)
    assert (answered.entry.annotation.digest(), elsewhere[1].annotation.digest()) == (before, elsewhere[0])

    user.click(review.queue.done_button)
    revision = workspace.lessons
    user.key(Qt.Key.Key_2)
    assert (workspace.active_class, workspace.lessons) == ("Stroma", revision)
