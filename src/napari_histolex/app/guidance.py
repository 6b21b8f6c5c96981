"""What the state of the work means for the user, in words."""

from ..base.words import counted
from ..study.classes import is_ignore
from .session import Session

NO_IMAGE = "Drop an image on the canvas, or press Add images in the Images step."


def taught_classes(session: Session) -> int:
    """How many classes have labels."""
    workspace = session.workspace
    names = {*workspace.labelled_areas(), *(entry.label for entry in workspace.images)}
    return sum(not is_ignore(name) for name in names if name)


def model_state(session: Session) -> tuple[str, bool]:
    """One short line on the model, and whether all is well with it."""
    results = session.results
    if session.training.is_training:
        return "The model is being trained.", False
    if results.trained is None:
        return "No model yet.", False
    if results.borrowed:
        return "A loaded model is in use. Labels do not change it.", True
    if not results.model_is_stale:
        return f"The model is up to date, with {counted(len(results.trained.model.classes), 'class')}.", True
    if results.lags_labels and session.live.updating:
        return "The model is learning your change.", False
    return "The model is out of date. Press Train.", False


def before_a_model(session: Session) -> str:
    """What to do next on the way to a first model. Empty once there is one, and an image to see it on."""
    workspace = session.workspace
    if workspace.current is None:
        return "Click an image in the Images step to show it." if workspace.images else NO_IMAGE
    if session.results.trained:
        return ""
    if session.training.is_training:
        return "The overlay appears when training ends. You can go on labelling."
    match taught_classes(session):
        case 0:
            return "Click a class below, then drag over tissue that is typical of it."
        case 1:
            return "Now click a second class, and drag over tissue that is typical of that."
    return "Press Train for a first overlay. A few strokes of each class are enough."
