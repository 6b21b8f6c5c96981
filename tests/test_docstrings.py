"""Each public name has a docstring with its parameters and an example. Pytest runs the examples as doctests."""

import inspect
import re
from annotationlib import Format
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import pytest

from napari_histolex.progress import Progress

PACKAGES = ["", ".sparse", ".study", ".symptoms", ".tissue", ".tissue.validation", ".reports.cohort"]
MANUAL = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))


def public_names():
    """What the packages export, and the functions of `reports` that the manual names."""
    packages = [import_module(f"napari_histolex{name}") for name in PACKAGES]
    found = [Progress, *(getattr(package, name) for package in packages for name in package.__all__)]
    for module, name in re.findall(r"`(reports\.\w+)\.(\w+)\(", MANUAL):
        found.append(getattr(import_module(f"napari_histolex.{module}"), name))
    return [each for each in dict.fromkeys(found) if not inspect.ismodule(each)]


def methods_in_the_manual():
    called = set(re.findall(r"\.([a-z]\w*)\(", MANUAL))
    owners = filter(inspect.isclass, public_names())
    return [(owner, name) for owner in owners for name in sorted(called & set(vars(owner)))]


def described(item):
    """The names under Parameters and Attributes."""
    sections = re.findall(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=\n\n\w+\n-|\Z)", docstring(item), re.M | re.S)
    return {name for line in re.findall(r"^\S[^:\n]*", "\n".join(sections), re.M) for name in re.findall(r"\w+", line)}


def docstring(item):
    return inspect.cleandoc(item.__doc__ or "")  # its own, and not an inherited one


def parameters(function):
    return set(inspect.signature(function, annotation_format=Format.STRING).parameters) - {"self"}


@pytest.mark.parametrize("item", public_names(), ids=lambda item: item.__name__)
def test_a_public_name_has_its_parameters_and_an_example(item):
    assert "Examples\n--------\n>>> " in docstring(item)
    if not inspect.isclass(item):
        assert parameters(item) <= described(item)
    elif is_dataclass(item) or hasattr(
        item, "model_fields"
    ):  # a record need not list the fields that are its own affair
        assert described(item)
    elif getattr(item.__init__, "__module__", "").startswith("napari_histolex"):
        assert parameters(item.__init__) <= described(item)


@pytest.mark.parametrize(("owner", "name"), methods_in_the_manual(), ids=lambda each: getattr(each, "__name__", each))
def test_a_method_has_its_parameters_and_an_example_of_its_own_or_its_class(owner, name):
    method = getattr(owner, name)
    assert docstring(method)
    assert isinstance(method, property) or parameters(method) <= described(method)
    assert ">>> " in docstring(method) or f".{name}" in docstring(owner)
