"""Names what a job used besides its declared inputs, and checks whether any of it has changed.

A dependency is a string `<kind>:<name>`. A path in it is relative to the project if it is inside the project.
"""

import os
import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path

from tastegraph.errors import InputError
from tastegraph.hashing.code import parse_module
from tastegraph.hashing.digests import compute_digest, list_children
from tastegraph.hashing.disk_cache import hash_file
from tastegraph.hashing.libraries import hash_library
from tastegraph.paths import PACKAGE

PACKAGE_PREFIX = f"{PACKAGE}/"  # of the absolute path of each file in this package
# Snakemake and the cluster set these for each job, so the planning process cannot compare them.
JOB_VARIABLE = re.compile(r"SLURM_.*|.*_THREADS|TE?MP(DIR)?|CUDA_VISIBLE_DEVICES")


class DependencyKind(StrEnum):
    """What the name of a dependency refers to."""

    FILE = "file"  # counts by its bytes, or by its syntax tree if it is Python source
    PACKAGE_FILE = "package"  # the same, with a path relative to this package
    COMMAND_FILE = "command file"  # counts by its bytes, since a script's comments may list its libraries
    DIRECTORY = "directory"  # counts by the names in it
    STUDY_PATH = "study"  # a file or a directory, relative to the directory of the job's study
    LIBRARY = "library"  # a top-level import name
    VARIABLE = "environment"  # an environment variable
    VARIABLE_PREFIX = "environment prefix"  # all the variables whose names start with it


def hash_dependency(dependency: str, project: Path, study_directory: Path) -> str | None:
    """Returns the present digest of `dependency`, or None if it is missing or unreadable.

    `study_directory` is relative to `project`.
    """
    kind, _, name = dependency.partition(":")
    try:
        match kind:
            case DependencyKind.VARIABLE:
                return compute_digest(os.environ[name]) if name in os.environ else None
            case DependencyKind.LIBRARY:
                return hash_library(name)
            case DependencyKind.VARIABLE_PREFIX:
                names = [
                    key for key in os.environ if key.startswith(name) and not JOB_VARIABLE.fullmatch(key)
                ]
                return compute_digest({key: os.environ[key] for key in names})
            case DependencyKind.COMMAND_FILE:
                return hash_file(project / name) if (project / name).is_file() else None
            case DependencyKind.PACKAGE_FILE:
                path = PACKAGE / name
            case DependencyKind.STUDY_PATH:
                path = project / study_directory / name
            case _:
                path = project / name
        if path.is_dir() and kind != DependencyKind.FILE:
            return compute_digest([child.name for child in list_children(path)])
        return hash_source(path) if path.is_file() else None
    except OSError:
        return None


def hash_source(file: Path) -> str:
    """Returns the digest of the syntax tree of a valid Python file, and the SHA-256 of any other file."""
    try:
        return parse_module(file).digest if file.suffix == ".py" else hash_file(file)
    except InputError:
        return hash_file(file)


def check_dependencies(dependencies: Mapping[str, str | None], project: Path, study_directory: Path) -> bool:
    """Returns whether every dependency still has its recorded digest. See `hash_dependency`."""
    return all(
        hash_dependency(name, project, study_directory) == digest for name, digest in dependencies.items()
    )
