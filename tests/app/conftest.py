import PIL.Image
import pytest
from sessions import Desk
from textures import halves


@pytest.fixture
def desk(tmp_path):
    """A session on a project of two unlabelled image files."""
    for seed, name in enumerate("ab"):
        PIL.Image.fromarray(halves()[0][seed * 64 : seed * 64 + 64]).save(tmp_path / f"{name}.png")
    desk = Desk(tmp_path / "project")
    desk.session.shelf.add_files([tmp_path / "a.png", tmp_path / "b.png"])
    desk.settle()
    yield desk
    desk.session.close()
