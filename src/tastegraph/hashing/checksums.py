"""Checksums of files."""

import hashlib
from pathlib import Path


def compute_sha256(path: Path) -> str:
    """Returns the SHA-256 of the file at `path`, as 64 hexadecimal digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
