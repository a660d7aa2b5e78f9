"""Imports run one way, from the front ends to the numerics."""

import ast
from pathlib import Path

import skboot

LAYERS = [
    ["_typing", "_text", "exceptions"],
    ["_sklearn", "_checks", "_warnings"],
    ["_data", "linalg", "_engine"],
    ["_samples", "schemes", "inference"],
    ["_options", "models", "_functional", "_report", "plotting"],
    ["functionals", "prediction"],
    ["solvers"],
    ["_studentize"],
    ["_run"],
    ["_bootstrap", "estimators"],
    ["evaluation"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ROOT = Path(skboot.__file__).parent


def imports():
    """Yield each part of the package with the dotted name of everything that it imports."""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ImportFrom) and not part.startswith("__"):
                yield from ((part, [*node.module.split("."), item.name]) for item in node.names)


def test_imports_point_down():
    used = {(part, name[1]) for part, name in imports() if name[0] == "skboot"}
    assert not {(a, b) for a, b in used if a != b and LEVEL[b] >= LEVEL[a]}


def test_private_scikit_learn_imports_stay_in_one_module():
    private = {part for part, name in imports() if name[0] == "sklearn" and "._" in ".".join(name)}
    assert private == {"_sklearn"}
