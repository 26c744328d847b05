"""Refuses a run that would write over another study's results, a running study, or the user's files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import yaml

from tastegraph.config.study import Study
from tastegraph.errors import InputError
from tastegraph.files import read_json_object
from tastegraph.paths import RESULTS
from tastegraph.pipeline.jobs import JobRegistry
from tastegraph.pipeline.manifest import MANIFEST_DIRECTORY, read_manifests

OWNER_FILE, SOURCE_FILE, CONFIG_FILE = "owner.json", "source.txt", "config.yaml"
_RENAME_HINT = "To keep both, give this one another name in `study`."
_OVERWRITE_HINT = "To replace the results, add overwrite=true to --config."


class Owner(NamedTuple):
    """Who writes to an output directory."""

    project: str  # relative to the directory's real path, so it survives copying the project
    comparison: str | None  # the name of the comparison that the study is a member of

    @classmethod
    def from_directory(cls, directory: Path) -> Self | None:
        """Returns the recorded owner, or None if there is none."""
        record = read_json_object(directory / OWNER_FILE)
        return cls(record["project"], record.get("comparison")) if "project" in record else None


def claim_directory(directory: Path, study: Study | None, comparison: str | None, overwrite: bool) -> Owner:
    """Returns the owner to record in `directory`, or raises `InputError` if its results are another's.

    `study` is None for the directory of a comparison itself.
    """
    owner = Owner(os.path.relpath(Path.cwd(), directory.resolve()), comparison)
    recorded = Owner.from_directory(directory)
    if overwrite or recorded is None or not read_manifests(directory):
        return owner
    project = (directory.resolve() / recorded.project).resolve()
    if project != Path.cwd() and (project / directory).resolve() == directory.resolve():
        raise InputError(
            f"{directory} holds the results of the project in {project}, which shares this {RESULTS}/ "
            f"directory. {_RENAME_HINT} {_OVERWRITE_HINT}"
        )
    if study is None or recorded.comparison == comparison or _is_copy(directory, recorded):
        return owner
    with suppress(OSError, yaml.YAMLError):  # a member can also be run alone, with the same settings
        if yaml.safe_load((directory / CONFIG_FILE).read_bytes()) == study.resolved_config:
            return owner._replace(comparison=recorded.comparison)
    holder = (
        f"a member of the comparison {recorded.comparison}" if recorded.comparison else "a standalone study"
    )
    raise InputError(f"{directory} holds {holder}, with other settings. {_RENAME_HINT} {_OVERWRITE_HINT}")


def _is_copy(directory: Path, recorded: Owner) -> bool:
    """A member's name starts with its comparison's, so under any other name it has been copied or renamed."""
    return recorded.comparison is not None and not directory.name.startswith(f"{recorded.comparison}-")


def validate_data_source(study: Study) -> None:
    """Refuses other data. The same content is the same data anywhere, and a file may change where it is."""
    if (study.folder / "comparison.csv").exists():
        raise InputError(f"{study.folder} holds a comparison. Give this study another name in `study`.")
    record = study.folder / SOURCE_FILE
    if record.exists() and any(study.folder.glob("*/*.parquet")) and not study.config.overwrite:
        location, _, content = record.read_text(encoding="utf-8").strip().partition("\n")
        if not study.source.is_same_source(location, content):
            raise InputError(
                f"{study.folder} holds the results for {location}, and "
                f"{study.source.location} would overwrite "
                f"them. {_RENAME_HINT} {_OVERWRITE_HINT} To go on with the earlier data, set "
                f"`data: {location}`.",
                overrides=[{"data": location}],
            )


def validate_new_directory(directory: Path, registry: JobRegistry) -> None:
    """Refuses a `directory` that no study has used, if it has a file of a name that the study writes."""
    if not directory.is_dir() or Owner.from_directory(directory) or (directory / MANIFEST_DIRECTORY).is_dir():
        return
    logs = [rule.log_pattern for rule in registry.rules.values()]
    records = [directory / name for name in (OWNER_FILE, SOURCE_FILE, CONFIG_FILE)]
    for file in [*map(Path, [*registry.producers, *logs]), *records]:
        if file.is_relative_to(directory) and file.exists():
            raise InputError(
                f"{directory} holds no study, and this one would overwrite {file}. Move that file, or give "
                "this study another name in `study`."
            )


def validate_input_files(studies: list[Study], registry: JobRegistry) -> None:
    """Refuses a file that a config names and one of `studies` also writes, since a job would delete it."""
    manifests = [manifest for study in studies for manifest in read_manifests(study.folder).values()]
    recorded = [file for manifest in manifests for file in manifest.outputs]
    input_files = dict.fromkeys(item for study in studies for item in study.iter_input_files())
    names = {file.resolve().name for _, file in input_files}
    # Resolving every output is slow in a large comparison.
    written = {
        os.path.realpath(file)
        for file in [*registry.producers, *recorded]
        if file.rpartition("/")[2] in names
    }
    for key, file in input_files:
        if os.path.realpath(file) in written:
            raise InputError(
                f"{key}: {file} is a file that this study writes, so it would be lost. Copy it to a "
                f"directory outside {RESULTS}/, and name the copy."
            )


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Holds an exclusive lock on `directory`, which the system releases if the process is killed.

    Snakemake's own locks do not suffice: a run that ends removes those of every other run.
    """
    with ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((directory / ".lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is writing to {directory}. Wait until it ends, or stop it."
            ) from None
        except OSError:  # the directory is read-only, or its file system has no locks
            pass
        yield
