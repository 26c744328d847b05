"""Makes Python validate cached bytecode by the hash of its source (PEP 552).

By default it compares the size and the mtime in whole seconds. After `cp -p` or a quick edit it can then run
old bytecode, and the result would be stored under the hash of the new source.
"""

import os
import py_compile
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType

from tastegraph.hashing.imports import is_library_file

_CHECKED_HASH_FLAGS = 0b11


def enable_hash_validation() -> None:
    """Applies to every later import of a module that is not in an installed library."""

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        path = loader.get_filename(fullname)
        if is_library_file(os.fspath(path)) or _has_checked_bytecode(path):
            return super(SourceFileLoader, loader).get_code(fullname)
        code = loader.source_to_code(loader.get_data(path), path)
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _has_checked_bytecode(source: str) -> bool:
    with suppress(OSError), Path(cache_from_source(source)).open("rb") as file:
        return int.from_bytes(file.read(8)[4:], "little") == _CHECKED_HASH_FLAGS
    return False
