"""Hashes modules that this process has imported. It is cheap enough for import time, and writes no file."""

import ast
import hashlib
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from tastegraph.hashing.code import hash_parser
from tastegraph.hashing.digests import compute_digest
from tastegraph.hashing.disk_cache import DISK_CACHE
from tastegraph.hashing.imports import is_library_file, list_imports, resolve_imports, traverse_imports


def hash_loaded_module(module: str) -> str:
    """Returns a digest of the source bytes of `module` and of all that it imports at module level.

    Installed libraries, and modules without a readable source file such as a notebook's, do not count.
    """
    digests = {}

    def visit_module(name: str) -> list[str]:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and (name.partition(".")[0] == "tastegraph" or not is_library_file(Path(file).as_posix())):
            with suppress(OSError, SyntaxError, ValueError, ImportError):
                digests[name], imports = _parse_module(Path(file))
                return resolve_imports(imports, sys.modules[name].__package__)
        return []

    traverse_imports([module], visit_module)
    return compute_digest(digests)


def _parse_module(file: Path) -> tuple[str, list[str]]:
    """Returns the SHA-256 of `file` and its imports, which are cached."""
    digest = hashlib.sha256(source := file.read_bytes()).hexdigest()
    return digest, DISK_CACHE.get_or_compute(
        ["module imports", hash_parser(), digest], partial(_list_module_imports, source)
    )


def _list_module_imports(source: bytes) -> list[str]:
    """Returns the imports of `source` outside function and class definitions."""
    statements = [
        node for node in ast.parse(source).body if not isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    return list_imports(node for statement in statements for node in ast.walk(statement))
