"""Imports point one way, function-level ones included, and the numerics know only arrays."""

import ast
from pathlib import Path

import pytest

import gridge

ROOT = Path(gridge.__file__).parent
LAYERS = [
    *("exceptions", "validation", "numerics", "data", "design", "priors", "shrinkage", "inference"),
    *(
        "estimation",
        "margins",
        "report",
        "io",
        "results",
        "models",
        "formula",
        "sklearn",
        "storage",
        "__init__",
    ),
]
ARRAY_LAYERS = {"numerics", "priors", "shrinkage", "inference"}


def list_imports(source):
    """The dotted name of everything that is imported anywhere in the source, split at the dots."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [(prefix + alias.name).split(".") for alias in node.names]
    return names


def test_function_level_imports_are_listed():
    assert list_imports("def f():\n    from a.b import c") == [["a", "b", "c"]]


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_imports_follow_layers(path):
    parts, imports = path.relative_to(ROOT).parts, list_imports(path.read_text())
    layer = parts[0].removesuffix(".py")
    libraries = {name[0] for name in imports}
    layers = {name[1] for name in imports if name[0] == "gridge"}
    assert layers <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert "patsy" not in libraries or parts[:2] == ("design", "formula")
    if layer in ARRAY_LAYERS:
        assert not libraries & {"pandas", "statsmodels"}
        assert not layers & {"data", "design"}
