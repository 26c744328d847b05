"""The content-addressed store of finished jobs' outputs.

    objects/<SHA-256>             a copy of an output file
    entries/<key>/<variant>.json  the checksums of one job's outputs, and its recorded dependencies
    written/<digest>              marks a path that jobs write to; see named_files.py

A key has one variant for each state of those dependencies. Every file is renamed into position once complete,
so any number of hosts can write at once. Objects are copies, not hard links: editing a result changes neither
the cache nor another study.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tastegraph.files import read_json_object, replace_atomically, write_atomically
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.hashing.digests import compute_digest
from tastegraph.pipeline.manifest import Manifest


class CacheEntry(NamedTuple):
    """One variant of a key."""

    checksums: list[str]  # of the job's outputs, in order
    dependencies: dict[str, str | None]


class RunCache:
    """The cache in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.entry_directory, self.object_directory = directory / "entries", directory / "objects"

    def get_entry_path(self, manifest: Manifest) -> Path:
        """Returns the path of the entry for the job that `manifest` describes."""
        return self.entry_directory / manifest.key / f"{compute_digest(manifest.dependencies)}.json"

    def store_outputs(self, manifest: Manifest, files: dict[str, Path]) -> None:
        """Stores a job's entry as the most recently used, with an intact copy of each of `files`.

        `files` maps paths in `manifest.outputs` to the files that hold their content.
        """
        entry = CacheEntry(list(manifest.outputs.values()), manifest.dependencies)
        # The entry comes first, so that a concurrent eviction never takes a new object for an orphan.
        content = entry._asdict() | {"digest": compute_digest([manifest.key, entry])}
        write_atomically(self.get_entry_path(manifest), json.dumps(content))
        for output, file in files.items():
            stored_file = self.object_directory / manifest.outputs[output]
            if not (stored_file.is_file() and compute_sha256(stored_file) == stored_file.name):
                with replace_atomically(stored_file) as temporary_path:
                    file.copy(temporary_path)

    def restore_outputs(
        self, key: str, destinations: Sequence[Path], is_current: Callable[[dict[str, str | None]], bool]
    ) -> CacheEntry | None:
        """Copies out the variant of `key` whose dependencies satisfy `is_current`.

        Returns its entry, or None, with no destination written, if there is no such variant or it is corrupt.
        """
        for path, entry in iter_entries(self.entry_directory / key):
            if entry is None or not is_current(entry.dependencies):
                continue
            if all(map(self._copy_object, entry.checksums, destinations, strict=True)):
                with suppress(OSError):  # the cache may belong to another user
                    os.utime(path)
                return entry
            for destination in destinations:
                destination.unlink(missing_ok=True)
        return None

    def remove_variants(self, key: str, is_current: Callable[[dict[str, str | None]], bool]) -> None:
        """Removes the variants of `key` that could be restored now, which a forced job has made obsolete."""
        for path, entry in iter_entries(self.entry_directory / key):
            if entry and is_current(entry.dependencies):
                path.unlink(missing_ok=True)

    def _copy_object(self, checksum: str, destination: Path) -> bool:
        with suppress(FileNotFoundError, PermissionError):
            return compute_sha256((self.object_directory / checksum).copy(destination)) == checksum
        return False


def iter_entries(key_directory: Path) -> Iterator[tuple[Path, CacheEntry | None]]:
    """Yields the path and the content of each variant of one key. The content of a corrupt one is None."""
    for path in sorted(key_directory.glob("*.json")):
        content = read_json_object(path)
        entry = CacheEntry(content.get("checksums", []), content.get("dependencies", {}))
        yield path, entry if content.get("digest") == compute_digest([key_directory.name, entry]) else None
