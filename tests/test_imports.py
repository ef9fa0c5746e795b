"""Imports run one way, and reach no private name."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "laddernas"
# A part imports only those before it. A module belongs to the longest name that it starts with.
ORDER = [
    *("errors", "memory", "graphs", "models", "training"),  # these know nothing of the service
    *("logs", "refusals", "predictions", "settings", "source_types", "sources", "exported"),
    *("load_model", "search", "documents", "store", "migrations.env"),
    *("worker.broker", "search.coordinator", "search.coordinator_process", "worker"),
    *("service", "api", "client", "cli", "__main__", "__init__"),
]


def level(name):
    parts = [part for part in ORDER if f"{name}.".startswith(f"{part}.")]
    return ORDER.index(max(parts, key=len)) if parts else None


def imports(tree):
    """Each name that is imported from the package, by what it is called here."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("laddernas"):
            for each in node.names:
                name = f"{node.module}.{each.name}".removeprefix("laddernas.")
                yield each.asname or each.name, name


@pytest.fixture(scope="module")
def modules():
    return {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
        for path in PACKAGE.rglob("*.py")
    }


def test_imports_run_one_way(modules):
    assert all(name.startswith("migrations") for name in modules if level(name) is None)
    upward = [
        (module, name)
        for module, tree in modules.items()
        for _, name in imports(tree)
        if (level(name) or 0) > (level(module) or 0)
    ]
    assert upward == []


def test_no_module_uses_the_private_names_of_another(modules):
    used = []
    for module, tree in modules.items():
        imported = dict(imports(tree))
        used += [(module, name) for name in imported.values()]
        used += [
            (module, f"{imported[node.value.id]}.{node.attr}")
            for node in ast.walk(tree)
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imported
        ]
    assert [pair for pair in used if "._" in pair[1] and not pair[1].endswith("__")] == []
