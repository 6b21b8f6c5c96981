import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import napari_histolex

ROOT = Path(napari_histolex.__file__).parent
LAYERS = ["progress", "base", "sheets sparse", "study", "tissue symptoms", "reports", "app", "widgets cli", "__init__"]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
INTERFACE = {"napari", "qtpy", "magicgui", "superqt", "PyQt6", "PySide6"}


def imported_names(path):
    """Every import, also within a function or for type checking alone, as the parts of its full name."""
    package = path.relative_to(ROOT.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def module_of(name):
    """The module that is named or that holds the name, such as "study/masks". A library is its own name."""
    if name[0] != ROOT.name:
        return name[0]
    files = (name[1:], [*name[1:], "__init__"], name[1:-1], [*name[1:-1], "__init__"])
    return next(module for module in map("/".join, files) if module in IMPORTS)


# A lazy package lists its imports in its stub.
SOURCES = {
    path: path.relative_to(ROOT).with_suffix("").as_posix() for path in [*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]
}
IMPORTS = {module: set() for module in SOURCES.values()}
for path, module in SOURCES.items():
    IMPORTS[module] |= set(map(module_of, imported_names(path))) - {module}
PAIRS = [(module, other) for module, others in sorted(IMPORTS.items()) for other in sorted(others)]


def home(module):
    return module.partition("/")[0]


def test_imports_run_one_way():
    across = [(module, other) for module, other in PAIRS if other in IMPORTS and home(module) != home(other)]
    upward = [(module, other) for module, other in across if LEVELS[home(module)] <= LEVELS[home(other)]]
    assert upward == [("cli/demo", "widgets/demo")]


def test_only_widgets_know_qt_and_napari():
    assert [(module, other) for module, other in PAIRS if other in INTERFACE and home(module) != "widgets"] == []


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()  # raises an error that names the circle


def test_the_package_and_the_command_line_start_without_the_numerical_code():
    code = "import sys, napari_histolex.cli; print(*{'numpy', 'numba', 'pandas', 'napari'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
