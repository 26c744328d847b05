"""Hashes the code that a job runs by following its import statements, without importing it."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tastegraph.errors import InputError
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.hashing.digests import compute_digest
from tastegraph.hashing.disk_cache import DISK_CACHE
from tastegraph.hashing.imports import is_library_file, list_imports, resolve_imports, traverse_imports
from tastegraph.hashing.libraries import find_module_paths, hash_library
from tastegraph.paths import PACKAGE


class ParsedModule(NamedTuple):
    """A source file without its comments, docstrings, layout and imports for type checkers."""

    digest: str
    imports: list[str]  # dotted names; one that is relative starts with dots


class CodeHash(NamedTuple):
    """The digest of some modules and all that they import."""

    digest: str
    files: dict[str, str]  # the absolute path of each source file -> its own digest
    library_imports: frozenset[str]  # the dotted names that are imported from libraries, with their parents


class CodeHasher:
    """Follows imports through this package and the user's modules, and stops at installed libraries."""

    def __init__(self) -> None:
        self._directories: list[Path] = []
        self.add_directories(["."])

    def add_directories(self, directories: Iterable[str]) -> None:
        """Adds directories that are searched for the user's modules, after those on `sys.path`."""
        if added := sorted({Path(directory).resolve() for directory in directories} - {*self._directories}):
            self._directories += added
            self._hashes: dict[frozenset[str], CodeHash] = {}
            self._sources: dict[str, tuple[Path, ParsedModule] | None] = {}
            self._roots: dict[str, Path | None] = {PACKAGE.name: PACKAGE.parent}

    def hash_modules(self, modules: Iterable[str]) -> CodeHash:
        """Hashes the named modules, every module that they import, and the libraries that those import."""
        if (key := frozenset(modules)) not in self._hashes:
            self._hashes[key] = self._hash_import_graph(key)
        return self._hashes[key]

    def _hash_import_graph(self, modules: Iterable[str]) -> CodeHash:
        digests, files, library_imports = {}, {}, set()

        def visit_module(name: str) -> list[str]:
            top_level = name.partition(".")[0]
            if self.find_source_root(top_level) is None:
                digests[top_level] = hash_library(top_level)
                library_imports.add(name)
            elif source := self._find_source(name):
                file, parsed = source
                digests[name] = files[str(file)] = parsed.digest
                return parsed.imports
            return []

        traverse_imports(modules, visit_module)
        return CodeHash(compute_digest(digests), files, frozenset(library_imports))

    def find_source_root(self, top_level: str) -> Path | None:
        """Returns the directory that a top-level module is imported from; None if installed or missing."""
        if top_level not in self._roots:
            paths = [path.absolute() for path in find_module_paths(top_level)]
            # A module may have put the first of these on `sys.path` as it loaded.
            directories = dict.fromkeys([*(path.parent.resolve() for path in paths[:1]), *self._directories])
            candidates = [
                directory
                for directory in directories
                if (directory / f"{top_level}.py").is_file()
                or (directory / top_level / "__init__.py").is_file()
            ]
            if paths and is_library_file(str(paths[0])):
                self._roots[top_level] = None
            elif len(candidates) > 1:
                raise InputError(
                    f"Both {candidates[0]} and {candidates[1]} have a module called {top_level}. "
                    "Rename one of them."
                )
            else:
                self._roots[top_level] = paths[0].parent if paths else next(iter(candidates), None)
        return self._roots[top_level]

    def _find_source(self, name: str) -> tuple[Path, ParsedModule] | None:
        """Returns the module's file with absolute imports, or None if `name` is an attribute of a module."""
        if name not in self._sources:
            stem = Path(self.find_source_root(name.partition(".")[0]) or "", *name.split("."))
            self._sources[name] = None
            packages = {stem / "__init__.py": name, stem.with_suffix(".py"): name.rpartition(".")[0]}
            if file := next(filter(Path.is_file, packages), None):
                parsed = parse_module(file)
                imports = resolve_imports(parsed.imports, packages[file])
                self._sources[name] = file, parsed._replace(imports=imports)
        return self._sources[name]


def parse_module(file: Path) -> ParsedModule:
    """Parses a source file, again only if it may have changed. Raises `InputError` for a syntax error."""
    return ParsedModule(*DISK_CACHE.get_for_file(hash_parser(), file, partial(_parse_source, file)))


@cache
def hash_parser() -> str:
    """Returns a digest of the code that lists imports, for the keys of its cached results."""
    parser_files = [Path(__file__).with_name(f"{name}.py") for name in ("code", "imports", "loaded_code")]
    return compute_digest([sys.version_info[:2], *map(compute_sha256, parser_files)])


def _parse_source(file: Path) -> ParsedModule:
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}.") from None
    for node in _iter_statements(tree):
        match node:
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node) is not None:
                del node.body[0]
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                node.body.clear()
    return ParsedModule(compute_digest(ast.dump(tree)), list_imports(_iter_statements(tree)))


def _iter_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yields `node` and the statements and clauses in it at any depth. It skips expressions, for speed."""
    yield node
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for child in getattr(node, field, ()):
            yield from _iter_statements(child)


CODE_HASHER = CodeHasher()
