"""Measures the run cache, keeps it within its size limit, and frees what no study uses."""

import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tastegraph.files import read_json_object, write_atomically
from tastegraph.hashing.digests import get_stat_signature
from tastegraph.hashing.disk_cache import hash_path
from tastegraph.paths import PARSED_DATA_DIRECTORY
from tastegraph.pipeline.manifest import list_study_directories, read_manifests
from tastegraph.pipeline.run_cache import RunCache, iter_entries

DEFAULT_LIMIT_BYTES = 10 * 10**9
ABANDONED_AFTER_SECONDS = 86_400  # a temporary file of this age belongs to a job that was killed


class Usage(NamedTuple):
    """An amount of cached work."""

    entry_count: int
    byte_count: int


def format_size(byte_count: int) -> str:
    """Returns a size in decimal units, such as `1.5 GB`."""
    unit, scale = next(
        (unit, scale)
        for unit, scale in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3), ("B", 1))
        if byte_count >= scale or scale == 1
    )
    return f"{round(byte_count / scale, 1):g} {unit}"


def read_limit(cache: RunCache) -> int:
    """Returns the size limit in bytes."""
    limit = read_json_object(cache.directory / "settings.json").get("limit_bytes")
    return limit if isinstance(limit, int) else DEFAULT_LIMIT_BYTES


def write_limit(cache: RunCache, byte_count: int) -> None:
    """Stores the size limit in the cache, so that it holds for every run that shares the cache."""
    write_atomically(cache.directory / "settings.json", f'{{"limit_bytes": {byte_count}}}\n')


class CacheIndex:
    """A snapshot of a cache's entries and objects, from which entries can be removed."""

    def __init__(self, cache: RunCache) -> None:
        self.cache = cache
        # A job writes its entry before its objects, so each object listed here has its entry listed below.
        self.object_sizes = _measure_objects(cache)
        self.entries = {
            path: entry.checksums if entry else []
            for key_directory in cache.entry_directory.glob("*")
            for path, entry in iter_entries(key_directory)
        }

    @property
    def usage(self) -> Usage:
        """The entry count and the size of the objects."""
        return Usage(len(self.entries), sum(self.object_sizes.values()))

    def measure_unused(self) -> Usage:
        """Returns what `remove_unused` would free."""
        used_entries = self._find_used_entries()
        used_objects = {checksum for path in used_entries for checksum in self.entries[path]}
        unused_bytes = sum(size for name, size in self.object_sizes.items() if name not in used_objects)
        return Usage(len(self.entries) - len(used_entries), unused_bytes)

    def remove_unused(self) -> Usage:
        """Removes the entries that no study's present results came from. Returns what was freed."""
        for file in self.cache.directory.rglob(".*.tmp"):
            if _get_mtime(file) < time.time() - ABANDONED_AFTER_SECONDS:
                file.unlink(missing_ok=True)
        return self._remove_entries(sorted(self.entries.keys() - self._find_used_entries()), lambda _: False)

    def evict_to_limit(self, limit_bytes: int) -> Usage:
        """Removes the least recently used entries until the objects fit. Returns what was freed."""
        return self._remove_entries(sorted(self.entries, key=_get_mtime), lambda size: size <= limit_bytes)

    def _remove_entries(self, paths: list[Path], is_small_enough: Callable[[int], bool]) -> Usage:
        before = self.usage
        reference_counts = Counter(name for names in self.entries.values() for name in names)
        size = before.byte_count - self._remove_objects(self.object_sizes.keys() - reference_counts.keys())
        for path in paths:
            if is_small_enough(size):
                break
            checksums = self.entries.pop(path)
            path.unlink(missing_ok=True)
            with suppress(OSError):  # the key has other variants
                path.parent.rmdir()
            reference_counts.subtract(checksums)
            size -= self._remove_objects({name for name in checksums if not reference_counts[name]})
        return Usage(before.entry_count - len(self.entries), before.byte_count - size)

    def _remove_objects(self, checksums: set[str]) -> int:
        for checksum in checksums:
            (self.cache.object_directory / checksum).unlink(missing_ok=True)
        return sum(self.object_sizes.pop(checksum, 0) for checksum in checksums)

    def _find_used_entries(self) -> set[Path]:
        directories = [*list_study_directories(), *_find_used_parsed_data()]
        return self.entries.keys() & {
            self.cache.get_entry_path(manifest)
            for directory in directories
            for manifest in read_manifests(directory).values()
            if any(Path(file).exists() for file in manifest.outputs)
        }


def enforce_limit(cache: RunCache) -> str | None:
    """Evicts entries if the cache is over its limit, and then returns a message that says so."""
    limit = read_limit(cache)
    if sum(_measure_objects(cache).values()) <= limit:
        return None
    freed = CacheIndex(cache).evict_to_limit(limit)
    return (
        f"The run cache was over its limit of {format_size(limit)}. Evicted the least recently used "
        f"entries: {freed.entry_count:,}, {format_size(freed.byte_count)}. "
        "`tastegraph cache limit SIZE` sets the limit."
    )


def remove_unused_parsed_data() -> int:
    """Removes the parsed tables that no study uses, unless they were edited. Returns the bytes freed."""
    freed_bytes = 0
    for directory in set(PARSED_DATA_DIRECTORY.glob("*")) - _find_used_parsed_data():
        for path, manifest in read_manifests(directory).items():
            for file, checksum in manifest.outputs.items():
                if Path(file).is_relative_to(directory) and hash_path(Path(file)) == checksum:
                    freed_bytes += Path(file).stat().st_size
                    Path(file).unlink()
            path.unlink()
        if not any(path.is_file() and path.suffix != ".log" for path in directory.rglob("*")):
            shutil.rmtree(directory, ignore_errors=True)
    return freed_bytes


def _find_used_parsed_data() -> set[Path]:
    """Returns the directories of parsed data that a study's results were made from, or that hold its data."""
    paths = set[str]()
    for directory in list_study_directories():
        for manifest in read_manifests(directory).values():
            if any(Path(file).exists() for file in manifest.outputs):
                paths.update(manifest.inputs)
        with suppress(FileNotFoundError):
            paths.add((directory / "source.txt").read_text(encoding="utf-8").partition("\n")[0])
    ancestors = {
        ancestor for path in map(Path.resolve, map(Path, paths)) for ancestor in (path, *path.parents)
    }
    return {directory for directory in PARSED_DATA_DIRECTORY.glob("*") if directory.resolve() in ancestors}


def _measure_objects(cache: RunCache) -> dict[str, int]:
    files = cache.object_directory.glob("[!.]*")
    return {file.name: signature[0] for file in files if (signature := get_stat_signature(file))}


def _get_mtime(path: Path) -> float:
    signature = get_stat_signature(path)
    return signature[1] / 1e9 if signature else 0
