"""Reads import statements, and traverses the graph that they form."""

import ast
import os
import sys
from collections.abc import Callable, Iterable
from importlib.util import resolve_name
from pathlib import Path

_STANDARD_LIBRARY = f"{Path(os.__file__).parent}/"


def is_library_file(path: str) -> bool:
    """Returns whether the absolute `path` is in the standard library or among the installed packages."""
    return path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path


def list_imports(nodes: Iterable[ast.AST]) -> list[str]:
    """Returns the sorted dotted names that the import statements among `nodes` import.

    `from a import b` gives `a.b`, whether `b` is a module or an attribute. A relative name starts with dots.
    """
    imports: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            imports.update(prefix + alias.name for alias in node.names)
    return sorted(imports)


def resolve_imports(imports: Iterable[str], package: str | None) -> list[str]:
    """Returns `imports` as absolute names. Relative names are dropped if there is no `package`."""
    return [resolve_name(name, package) for name in imports if package or name[0] != "."]


def traverse_imports(modules: Iterable[str], visit_module: Callable[[str], Iterable[str]]) -> None:
    """Calls `visit_module` once for each name reachable from `modules`, except in the standard library.

    `visit_module` returns the absolute names that its argument imports. A name also reaches its parent.
    """
    visited, pending = set(), list(modules)
    while pending:
        name = pending.pop()
        if name and name not in visited and name.partition(".")[0] not in sys.stdlib_module_names:
            visited.add(name)
            pending += [name.rpartition(".")[0], *visit_module(name)]
