"""Caches slow results of planning between runs, so that a run with nothing to do starts at once."""

import contextlib
import json
import stat
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from tastegraph.files import read_json_object, write_atomically
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.hashing.digests import compute_digest, get_stat_signature, iter_files

DISK_CACHE_FILE = Path(".snakemake/hashes.json")
MAX_UNUSED_ENTRIES = 3000  # kept besides those that this process used; several studies' worth


class DiskCache:
    """JSON values with least-recently-used eviction. Losing the file only costs time."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._unused: dict[str, Any] | None = None
        self._used: dict[str, Any] = {}
        self._is_dirty = False

    def attach_file(self, path: Path) -> None:
        """Sets the backing file, which is read on the first lookup."""
        self.path, self._unused = path.absolute(), None

    def get_or_compute(
        self, key: Any, compute: Callable[[], Any], is_valid: Callable[[Any], bool] = lambda _: True
    ) -> Any:
        """Returns the value under the JSON value `key`. A missing or invalid one is computed and stored."""
        if self._unused is None:
            self._unused = read_json_object(self.path) if self.path else {}
        key = compute_digest(key)
        value = self._used.get(key, self._unused.pop(key, None))
        if value is None or not is_valid(value):
            value, self._is_dirty = json.loads(json.dumps(compute())), True
        self._used[key] = value
        return value

    def get_for_file(self, namespace: Any, file: Path, compute: Callable[[], Any]) -> Any:
        """Returns `compute()`, which is called again only if `file` may have changed."""
        signature = get_stat_signature(file)
        return self.get_or_compute(
            [namespace, file.absolute()], lambda: [signature, compute()], lambda item: item[0] == signature
        )[1]

    def save_file(self) -> None:
        """Writes the backing file if any value is new."""
        if self.path and self._is_dirty:
            unused = list((self._unused or {}).items())[-MAX_UNUSED_ENTRIES:]
            with contextlib.suppress(OSError):
                write_atomically(self.path, json.dumps(dict(unused) | self._used))
                self._is_dirty = False


DISK_CACHE = DiskCache()


def hash_file(file: Path) -> str:
    """Returns the SHA-256 of `file`, which is read again only if it may have changed."""
    return DISK_CACHE.get_for_file("sha256", file, lambda: compute_sha256(file))


def hash_path(path: Path) -> str | None:
    """Returns the SHA-256 of a file, a digest of a directory's files and their names, or None if missing."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return compute_digest({str(file.relative_to(path)): hash_file(file) for file in iter_files(path)})
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _hash_file_version(path, version) if stat.S_ISREG(status.st_mode) else None


@cache
def _hash_file_version(file: Path, version: tuple[int, ...]) -> str:
    """`version` is only part of the cache key. A run looks up the checksum of each result many times."""
    return hash_file(file)
