"""The rules of the house, as docs/architecture.md gives them."""

import ast
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import skboot

LAYERS = [
    ["exceptions", "_support"],
    ["_storage", "_data", "_linalg"],
    ["schemes", "_inference", "_sklearn"],
    ["_solvers", "_prediction", "_panels", "plotting"],
    ["functionals", "_objectives", "_calibration"],
    ["_run", "metrics"],
    ["_models"],
    ["_estimators", "_evaluation"],
    ["inspection"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ROOT = Path(skboot.__file__).parent
PUBLIC = ["skboot", *(f"skboot.{name}" for name in LEVEL if not name.startswith("_"))]


def imports():
    """Yield each module's path with the dotted name of everything that it imports."""
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ImportFrom) and not parts[0].startswith("__"):
                yield from ((parts, [*node.module.split("."), item.name]) for item in node.names)


def test_imports_point_down():
    used = {(parts[0], name[1]) for parts, name in imports() if name[0] == "skboot"}
    assert not {(a, b) for a, b in used if a != b and LEVEL[b] >= LEVEL[a]}


def test_private_scikit_learn_imports_stay_in_one_module():
    private = {p for p, name in imports() if name[0] == "sklearn" and "._" in ".".join(name)}
    assert private == {("_support", "compat")}


def test_no_private_module_lies_loose_and_none_looks_public():
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "__main__", "exceptions"}
    found = [module.name for module in pkgutil.walk_packages([str(ROOT)], "skboot.")]
    assert {name for name in found if "._" not in name} == set(PUBLIC[1:])


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_in_the_manual(name):
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    module = import_module(name)
    whole = f".. automodule:: {name}\n   :members:\n" in manual
    assert whole or [each for each in module.__all__ if each not in manual] == []
    assert all(getattr(module, each).__doc__ for each in module.__all__)
