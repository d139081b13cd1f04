"""Data flows one way, and so do imports."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Each package's modules, lowest first. A module imports only from its own entry and earlier ones.
LAYERS = {
    "gym_protoobjects": "jit extras archives vision calibration wrappers envs",
    "policies/protoobject_policies": (
        "signals errors options files names spaces formulas values migrations policies tasks "
        "agent rollouts training evolution ppo general config experiment suites pictures saccades "
        "encoder sb3 flags cli __main__"
    ),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", LAYERS)
def test_no_module_imports_from_above(package):
    order, root = LAYERS[package].split(), ROOT / package
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        above = order[order.index(Path(path.relative_to(root).parts[0]).stem) + 1 :]
        for name in imports(path):
            assert name.split(".")[:2] not in [[root.name, layer] for layer in above], path


@pytest.mark.parametrize(
    ("folder", "banned"),
    [("gym_protoobjects", "protoobject_policies"), ("gym_protoobjects/vision", "gymnasium")],
)
def test_what_a_layer_knows_nothing_of(folder, banned):
    names = {name for path in (ROOT / folder).rglob("*.py") for name in imports(path)}
    assert "numpy" in names
    assert not [name for name in names if name.split(".")[0] == banned]
