"""The files through which Snakemake's process and a job communicate: the job's spec and its status."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tastegraph.errors import Override
from tastegraph.files import read_json_object, write_atomically
from tastegraph.nested import iter_leaves

DEFER_ERRORS_VARIABLE = "TASTEGRAPH_DEFER_ERRORS"


@dataclass(frozen=True)
class JobSpec:
    """All that a job needs in order to run. Paths are relative to `project` unless they are absolute."""

    name: str
    rule: str
    step: str  # the module whose `run` is called
    project: str  # Snakemake's working directory
    directory: str  # that of the job's study
    inputs: dict[str, Any]  # name -> a path, or a list of paths
    outputs: dict[str, Any]
    params: dict[str, Any]
    secret_params: dict[str, str]  # name -> the environment variable that holds the value
    fingerprint: str
    manifest: str
    status: str
    upstream: dict[str, dict[str, str]]  # input path -> its job's rule, manifest and fingerprint
    watched_files: dict[str, str]  # each file in the fingerprint -> its digest
    search_path: list[str]  # directories of the user's modules
    user_modules: list[str]  # top-level names of the step and the models, other than this package
    preloaded_libraries: list[str]  # what the fork server imports before the step runs
    traces_reads: bool  # whether it runs a model or a user's step, which may open any file
    is_isolated: bool  # whether its libraries come from a conda environment or a container
    is_forced: bool  # by -R, -f or -F, so it must not be restored
    written_at: float  # makes each spec's checksum new; Snakemake ignores a newer input with a known one

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Reads a spec that `JobRegistry` wrote."""
        return cls(**json.loads(path.read_bytes()))

    @property
    def output_files(self) -> list[str]:
        """The normalized paths of the outputs, in the order of a cache entry."""
        return [os.path.normpath(file) for file in iter_leaves(self.outputs)]


class JobStatus(NamedTuple):
    """How a job ended."""

    is_restored: bool = False
    error: str | None = None  # the cause
    overrides: Sequence[Override] = ()  # those of an `InputError`

    @classmethod
    def from_file(cls, path: Path) -> Self | None:
        """Returns None if the job has not ended."""
        return cls(**content) if (content := read_json_object(path)) else None


def write_status(spec: JobSpec, status: JobStatus, log: Path, log_text: str) -> None:
    """Writes the job's status and appends to its log. A full disk must not hide the job's own error."""
    with suppress(OSError):
        write_atomically(Path(spec.project, spec.status), json.dumps(status._asdict()))
    with suppress(OSError), log.open("a", encoding="utf-8") as file:
        file.write(log_text)


def report_failure(
    spec: JobSpec, log: Path, cause: str, traceback: str = "", overrides: Sequence[Override] = ()
) -> None:
    """Prints the `cause` of a failure, logs it with any `traceback`, and saves it with any `overrides`."""
    message = f"Error in {spec.rule}: {cause}"
    write_status(spec, JobStatus(error=cause, overrides=overrides), log, f"{traceback}\n{message}\n")
    if not defers_errors() or JobStatus.from_file(Path(spec.project, spec.status)) is None:
        print(f"\n{message}\n", file=sys.stderr)


def defers_errors() -> bool:
    """Returns whether a job leaves its error to Snakemake's process, which prints it when the run ends."""
    return DEFER_ERRORS_VARIABLE in os.environ
