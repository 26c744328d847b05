"""The record of a finished job: what it read and what it wrote."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from tastegraph.files import read_json_object
from tastegraph.paths import RESULTS

MANIFEST_DIRECTORY = "receipts"


@dataclass(frozen=True)
class Manifest:
    """Stored as `<directory>/receipts/<job>.json`.

    Paths are relative to the project in memory and to `<directory>` on disk, so the manifests in a copy of a
    study directory describe the copy.
    """

    step: str  # the module that ran
    fingerprint: str
    key: str  # in the run cache
    inputs: dict[str, str]  # path -> checksum
    outputs: dict[str, str]  # path -> SHA-256, in the order of the cache entry
    dependencies: dict[str, str | None]  # what the job was seen to use -> digest
    remove_if_disabled: bool = False  # the rule's param: whether the outputs go when the rule does

    @classmethod
    def from_file(cls, path: Path, project: Path = Path()) -> Self | None:
        """Reads the manifest at `path` in `project`. Returns None if it is missing or corrupt."""
        try:
            status = (project / path).stat()
        except OSError:
            return None
        return cls._parse_file(path, project, (status.st_ino, status.st_size, status.st_ctime_ns))

    @classmethod
    @cache
    def _parse_file(cls, path: Path, project: Path, version: tuple[int, ...]) -> Self | None:
        """`version` is only part of the cache key, so that a file is parsed again after it has changed."""
        try:
            stored = cls(**read_json_object(project / path))
            inputs, outputs = (
                {os.path.normpath(path.parents[1] / file): checksum for file, checksum in files.items()}
                for files in (stored.inputs, stored.outputs)
            )
        except TypeError, AttributeError:
            return None
        return replace(stored, inputs=inputs, outputs=outputs)

    def to_json(self, path: Path) -> str:
        """Returns the text of the manifest that is to be stored at `path`."""
        inputs, outputs = (
            {
                file if Path(file).is_absolute() else os.path.relpath(file, path.parents[1]): checksum
                for file, checksum in files.items()
            }
            for files in (self.inputs, self.outputs)
        )
        return json.dumps(asdict(replace(self, inputs=inputs, outputs=outputs)), indent=1) + "\n"


def read_manifests(directory: Path) -> dict[Path, Manifest]:
    """Returns the manifests of an output directory, by path."""
    paths = sorted(directory.glob(f"{MANIFEST_DIRECTORY}/*.json"))
    return {path: manifest for path in paths if (manifest := Manifest.from_file(path))}


def get_recorded_outputs(manifests: dict[Path, Manifest]) -> set[tuple[str, str]]:
    """Returns each output of `manifests` as its path and its SHA-256."""
    return {output for manifest in manifests.values() for output in manifest.outputs.items()}


def iter_possible_writers(file: str, directory: Path) -> Iterator[Manifest]:
    """Yields the manifests that list `file`: those of `directory`, or of any study if it is outside."""
    directories = (
        [directory] if Path(file).is_relative_to(directory) else {directory, *list_study_directories()}
    )
    manifests = (manifest for other in directories for manifest in read_manifests(other).values())
    return (manifest for manifest in manifests if file in manifest.outputs)


def list_study_directories() -> list[Path]:
    """Returns the directory of every study and comparison in the project."""
    return sorted(path.parent for path in RESULTS.glob(f"*/{MANIFEST_DIRECTORY}"))
