"""Digests of JSON values, and the files that a path stands for."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def compute_digest(content: Any) -> str:
    """Returns 20 hexadecimal digits that identify a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:20]


def get_stat_signature(file: Path) -> list[int] | None:
    """Returns the size, mtime and ctime of `file`, or None if it is missing.

    The content is unchanged while the signature is. The ctime reveals a replacement that keeps the mtime.
    """
    try:
        status = file.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def list_children(directory: Path) -> list[Path]:
    """Returns the sorted entries of `directory`, without hidden files, backups and the workflow's outputs."""
    ignored = {"__pycache__", *(("results", "report") if directory.samefile(".") else ())}
    return sorted(
        child
        for child in directory.iterdir()
        if not (child.name in ignored or child.name.startswith(".") or child.name.endswith("~"))
    )


def iter_files(path: Path) -> Iterator[Path]:
    """Yields `path` if it is a file, and the files at any depth if it is a directory."""
    if path.is_dir():
        for child in list_children(path):
            yield from iter_files(child)
    elif path.is_file():
        yield path
