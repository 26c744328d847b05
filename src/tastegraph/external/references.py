"""Finds the files that the commands in a spec name. Planning imports this module."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tastegraph.errors import InputError
from tastegraph.external.template import split_words
from tastegraph.hashing.code import parse_module
from tastegraph.nested import iter_leaves

ESTIMATOR_MODULE = "tastegraph.external.estimators"


def iter_param_values(spec: Any, name: str) -> Iterator[str]:
    """Yields the strings under each key `name` at any depth of `spec`, which includes those of a grid."""
    if isinstance(spec, Mapping):
        yield from (value for value in iter_leaves(spec.get(name)) if isinstance(value, str))
        spec = list(spec.values())
    if isinstance(spec, list):
        for item in spec:
            yield from iter_param_values(item, name)


def list_command_paths(job_params: Mapping[str, Any]) -> list[str]:
    """Returns the strings that may be paths of files that the commands in `job_params` read.

    They are the commands' words, and for each Python script among those, uv's lock file and the modules that
    the script imports from its own directory.
    """
    if ESTIMATOR_MODULE not in job_params.get("modules", []):
        return []
    commands = iter_param_values(job_params, "command")
    names = [os.path.expandvars(word) for command in commands for word in split_words(command)]
    visited: set[Path] = set()
    for name in filter(lambda name: name.endswith(".py"), list(names)):
        script = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on text such as "~a")
        names += [f"{script}.lock", *map(str, _iter_local_modules(script, script.parent, visited))]
    return names


def _iter_local_modules(source: Path, root: Path, visited: set[Path]) -> Iterator[Path]:
    """Yields the files under `root` that `source` imports, directly or not, except those in `visited`."""
    imports: list[str] = []
    with suppress(OSError, InputError):  # the command reports a missing or invalid script
        imports = parse_module(source).imports
    for name in imports:
        level = len(name) - len(name.lstrip("."))
        path = source.parent.joinpath(*[".."] * (level - 1)) if level else root
        for part in name[level:].split("."):
            path /= part
            for file in (path.with_name(f"{part}.py"), path / "__init__.py"):
                if file.is_file() and file.resolve() not in visited:
                    visited.add(file.resolve())
                    yield file
                    yield from _iter_local_modules(file, root, visited)
