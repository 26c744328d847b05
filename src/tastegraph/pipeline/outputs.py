"""Removes or replaces an output only after its content is safe: in the run cache, or else in a backup."""

import os
import stat
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tastegraph.files import replace_atomically
from tastegraph.hashing.disk_cache import hash_file, hash_path
from tastegraph.pipeline.jobs import Job, JobRegistry
from tastegraph.pipeline.manifest import Manifest, get_recorded_outputs, iter_possible_writers, read_manifests
from tastegraph.pipeline.run_cache import RunCache

BACKUP_DIRECTORY = "backups"
MAX_LISTED_PER_DIRECTORY = 3


def preserve_outputs(job: Job, cache: RunCache) -> list[Path]:
    """Saves the existing outputs of `job`, which Snakemake deletes before it runs the job.

    Returns the backups of those that no job wrote or that were edited since.
    """
    unsaved_files = {file for file in job.output_files if Path(file).is_file()}

    def store_intact_files(manifest: Manifest | None) -> None:
        if manifest and (files := _find_intact_files(manifest, unsaved_files & manifest.outputs.keys())):
            cache.store_outputs(manifest, files)
            unsaved_files.difference_update(files)

    store_intact_files(Manifest.from_file(job.manifest_file))
    for file in sorted(unsaved_files):
        for manifest in iter_possible_writers(file, job.directory):
            store_intact_files(manifest)
    return [back_up_file(Path(file), job.directory) for file in sorted(unsaved_files)]


def back_up_file(file: Path, directory: Path) -> Path:
    """Returns a copy of `file` in `directory`/backups/, with the start of its checksum in its name."""
    parent = file.parent.relative_to(directory) if file.is_relative_to(directory) else file.parent.name
    backup = directory / BACKUP_DIRECTORY / parent / f"{file.stem}.{hash_file(file)[:8]}{file.suffix}"
    with replace_atomically(backup) as temporary_path:
        file.copy(temporary_path)
    return backup


class OutputDirectory:
    """The results of one study or comparison during a run: the files in `path`, and `report_path`."""

    def __init__(self, path: Path, report_path: Path, cache: RunCache) -> None:
        self.path, self.report_path, self.cache = path, report_path, cache
        self.initial_manifests = read_manifests(path)
        outputs = get_recorded_outputs(self.initial_manifests)
        self.initial_outputs = [(file, sha256) for file, sha256 in outputs if hash_path(Path(file)) == sha256]

    def has_changed(self) -> bool:
        """Returns whether any job has finished with a new result since the run began."""
        return read_manifests(self.path) != self.initial_manifests

    def remove_superseded(self) -> None:
        """Removes the results that were made from a file that has since changed, and those made from them."""
        manifests = read_manifests(self.path)
        recorded = get_recorded_outputs(manifests)
        recorded_files = {file for file, _ in recorded}
        for manifest in self.initial_manifests.values():  # a rule may write fewer files than before
            self._remove_files(manifest, manifest.outputs.keys() - recorded_files)
        for path, manifest in list(manifests.items()):  # another rule wrote them, as when folds are spread
            present = {(file, hash_path(Path(file))) for file in manifest.outputs}
            if (present & recorded) - manifest.outputs.items():
                self._remove_result(path, manifests)
        superseded_files: set[str] = set()
        while paths := [
            path for path, manifest in manifests.items() if _is_superseded(manifest, superseded_files)
        ]:
            for path in paths:
                superseded_files.update(manifests[path].outputs)
                self._remove_result(path, manifests)

    def remove_disabled_stages(self, registry: JobRegistry) -> None:
        """Removes the tables and figures of stages that are turned off, once the main table is current."""
        aggregate = registry.find_producer(str(self.path / "evaluation.json"))
        manifests = read_manifests(self.path) if aggregate and aggregate.is_current() else {}
        for path, manifest in list(manifests.items()):
            if manifest.remove_if_disabled and not any(map(registry.find_producer, manifest.outputs)):
                self._remove_result(path, manifests)

    def describe_superseded(self) -> str | None:
        """Returns a sentence that names the results that the run replaced or removed, if there are any."""
        names_by_directory = defaultdict(list)
        for file, checksum in sorted(self.initial_outputs):
            if self._is_own_output(Path(file)) and hash_path(Path(file)) != checksum:
                name = (
                    Path(file).relative_to(self.path) if file != str(self.report_path) else self.report_path
                )
                names_by_directory[name.parent].append(str(name))
        groups = [
            f"{directory}/ ({len(names)} files)"
            if directory.name and len(names) > MAX_LISTED_PER_DIRECTORY
            else ", ".join(names)
            for directory, names in sorted(names_by_directory.items())
        ]
        return (
            f"Superseded in {self.path}, and moved to the run cache: {', '.join(groups)}." if groups else None
        )

    def _remove_result(self, path: Path, manifests: dict[Path, Manifest]) -> None:
        """Pops `path` from `manifests` and removes its outputs. It stays on disk if one of those does."""
        manifest = manifests.pop(path)
        shared_outputs = get_recorded_outputs(manifests)
        files = {file for file in manifest.outputs if (file, hash_path(Path(file))) not in shared_outputs}
        self._remove_files(manifest, files)
        if not any(Path(file).exists() for file in files):
            path.unlink(missing_ok=True)

    def _remove_files(self, manifest: Manifest, files: set[str]) -> None:
        """Removes each of `files` that is intact, unprotected and this directory's own, once it is cached."""
        removable = {
            output: file
            for output, file in _find_intact_files(manifest, files).items()
            if self._is_own_output(file) and file.stat().st_mode & stat.S_IWUSR
        }
        with suppress(OSError):  # the cache cannot take them, so they stay
            if removable:
                self.cache.store_outputs(manifest, removable)
            for file in removable.values():
                file.unlink()

    def _is_own_output(self, file: Path) -> bool:
        """A symbolic link to another directory does not make that directory's files this study's."""
        is_inside = file.is_relative_to(self.path) and file.resolve().is_relative_to(
            os.path.realpath(self.path)
        )
        return is_inside or file == self.report_path


def _is_superseded(manifest: Manifest, superseded_files: set[str]) -> bool:
    return any(
        file in superseded_files or hash_path(Path(file)) not in (None, checksum)
        for file, checksum in manifest.inputs.items()
    )


def _find_intact_files(manifest: Manifest, files: set[str]) -> dict[str, Path]:
    return {file: Path(file) for file in files if hash_path(Path(file)) == manifest.outputs[file]}
