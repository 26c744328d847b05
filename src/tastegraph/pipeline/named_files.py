"""Finds the files that a job may have read without an audit event: in compiled code or in a child process.

They are guessed from the strings that the job has: its params, the literals in its modules, and the arguments
of its commands. A wrong guess only causes a needless refit.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from tastegraph.external.references import list_command_paths
from tastegraph.hashing.digests import compute_digest, get_stat_signature
from tastegraph.nested import iter_leaves
from tastegraph.paths import RUN_CACHE_DIRECTORY
from tastegraph.pipeline.dependencies import PACKAGE_PREFIX
from tastegraph.pipeline.job_spec import JobSpec

_FILE_NAME = re.compile(r"[^\n]{1,200}\.[A-Za-z]\w{0,7}")
_DATASET_PARTS = ("*.parquet", "*=*/*.parquet", "*.arrow", "*.feather")  # Arrow reads a directory of these


class NamedFileScanner:
    """Guesses the files of the job `spec`. Create it before the step runs."""

    def __init__(self, spec: JobSpec) -> None:
        self.spec, self.working_directory = spec, Path.cwd()
        self.command_paths = list_command_paths(spec.params)
        sources = [Path(file) for file in spec.watched_files if is_user_source(file)]
        paths = map(os.path.normpath, self.iter_candidates(sources, ()))
        self.initial_signatures = {path: get_stat_signature(Path(path)) for path in paths}

    def iter_candidates(self, sources: Iterable[Path], command_arguments: Iterable[str]) -> Iterator[str]:
        """Yields each named file as an absolute path, which keeps any `..` of its name.

        It also yields a name that looks like a file's and is missing, since a model may test for that file,
        and a directory of Parquet or Arrow files with each of those.
        """
        params = [value for value in iter_leaves(self.spec.params) if isinstance(value, str)]
        names = {
            (self.working_directory, name) for name in [*params, *self.command_paths, *command_arguments]
        }
        for source in sources:
            directories = self.working_directory, source.parent
            names.update((directory, name) for name in read_literals(source) for directory in directories)
        for directory, name in names:
            with suppress(OSError, RuntimeError, ValueError):  # the string is not a valid path
                path = directory / Path(name).expanduser()
                if path.is_file() or (_FILE_NAME.fullmatch(name) and not path.exists()):
                    yield str(path)
                elif path.is_dir() and not self.working_directory.is_relative_to(path.resolve()):
                    parts = [str(part) for pattern in _DATASET_PARTS for part in path.glob(pattern)]
                    yield from [str(path), *parts] if parts else []

    def is_job_output(self, path: str, has_changed: bool, is_new: bool) -> bool:
        """Returns whether the job itself wrote the named file `path`, given whether it has changed.

        `is_new` is false if the file is known to have existed before. The job and the user can both change
        such a file. The first change counts as the user's, which causes one more fit. A marker in the run
        cache makes the next ones count as the job's.
        """
        marker = self.spec.project / RUN_CACHE_DIRECTORY / "written" / compute_digest(path)
        is_output = has_changed and (is_new or marker.exists())
        with suppress(OSError):
            if has_changed:
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
            else:
                marker.unlink(missing_ok=True)
        return is_output


def is_user_source(path: str) -> bool:
    """Returns whether the absolute `path` is a Python file outside this package."""
    return path.endswith(".py") and not path.startswith(PACKAGE_PREFIX)


@cache
def read_literals(source: Path) -> list[str]:
    """Returns the string literals of a Python file, or none if it cannot be parsed."""
    with suppress(OSError, SyntaxError):
        constants = (
            node.value for node in ast.walk(ast.parse(source.read_bytes())) if isinstance(node, ast.Constant)
        )
        return [value for value in constants if isinstance(value, str)]
    return []
