"""Observes the files and environment variables that a running step uses, through audit events (PEP 578)."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from tastegraph.hashing.digests import get_stat_signature
from tastegraph.hashing.imports import is_library_file
from tastegraph.nested import iter_leaves

_ENVIRONMENT_WRAPPERS = ("os", "posixpath", "collections.abc")  # these read a variable for their caller


class AccessTracer:
    """Records accesses between `start_tracing` and `stop_tracing`. All paths are absolute and normalized.

    Variables and directory listings count only if model code asked for them: code in `user_modules`, or
    outside the installed libraries.
    """

    def __init__(self, user_modules: Collection[str]) -> None:
        self.user_modules, self.is_active = user_modules, False
        self.read_files: dict[str, list[int] | None] = {}  # with the stat signature when first opened
        self.written_files: set[str] = set()
        self.relative_paths: set[str] = set()  # those that the job reached by a relative path or through `..`
        self.listed_directories: set[str] = set()
        self.created_directories: set[str] = set()
        self.command_arguments: set[str] = set()
        self.command_signatures: dict[str, list[int] | None] = {}  # of those words as paths, when first used
        self.variables: set[str] = set()
        self.has_iterated_environment = False
        self._iterated_variables: set[str] = set()

    def start_tracing(self) -> None:
        """Installs the hooks. Call it once in a process."""
        sys.addaudithook(self._handle_event)
        os.environ.__class__ = self._make_environment_class()
        self.is_active = True

    def stop_tracing(self) -> None:
        """Disables the hooks, since an audit hook cannot be removed."""
        self.is_active = False

    def normalize_path(self, file: Any) -> str | None:
        """Returns the absolute path of `file`, or None if it is a file descriptor or None."""
        if not isinstance(file, str | bytes | os.PathLike):
            return None
        name = os.fsdecode(file)
        path = os.path.abspath(name)  # noqa: PTH100 (keeps symbolic links)
        if not name.startswith("/") or "/../" in name:
            self.relative_paths.add(path)
        return path

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_active:
            return
        match event:
            case "open":
                self._record_open(arguments[0], arguments[2])
            case "ctypes.dlopen":
                self._record_open(arguments[0], os.O_RDONLY)
            case "sqlite3.connect":
                is_uri = isinstance(database := arguments[0], str) and database.startswith("file:")
                self._record_open(unquote(urlsplit(database).path) if is_uri else database, os.O_RDWR)
            case "os.rename":
                self._record_open(arguments[1], os.O_WRONLY)
            case "os.mkdir" if (path := self.normalize_path(arguments[0])) and not Path(path).exists():
                self.created_directories.add(path)
            case "os.listdir" | "os.scandir" if self._is_called_by_model(sys._getframe(1)):
                self.listed_directories.update(filter(None, [self.normalize_path(arguments[0] or ".")]))
            case "subprocess.Popen" | "os.system":
                command = arguments[1 if event == "subprocess.Popen" else 0]
                for argument in map(os.fsdecode, iter_leaves(command)):
                    words = [argument, *argument.split()]
                    for word in [*words, *(word.partition("=")[2] for word in words)]:
                        path = os.path.abspath(word)  # noqa: PTH100 (keeps symbolic links)
                        self.command_signatures.setdefault(path, get_stat_signature(Path(path)))
                        self.command_arguments.add(word)

    def _record_open(self, file: Any, flags: int) -> None:
        if not (path := self.normalize_path(file)) or is_library_file(path):
            return
        path, access = _find_source_file(path), flags & os.O_ACCMODE
        is_read = access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL)
        if is_read and path not in self.written_files and path not in self.read_files:
            self.read_files[path] = get_stat_signature(Path(path))
        if access != os.O_RDONLY:
            self.written_files.add(path)

    def _make_environment_class(self) -> type[os._Environ]:
        tracer = self

        class TracedEnvironment(os._Environ):
            def __iter__(self) -> Iterator[str]:
                # A copy of the environment reads every variable, and depends on few.
                tracer._iterated_variables = set(super().__iter__())
                tracer.has_iterated_environment |= tracer._is_environment_read_by_model(sys._getframe(1))
                return super().__iter__()

            def __getitem__(self, name: str) -> str:
                if name in tracer._iterated_variables:
                    tracer._iterated_variables.discard(name)
                elif tracer._is_environment_read_by_model(sys._getframe(1)):
                    tracer.variables.add(name)
                return super().__getitem__(name)

        return TracedEnvironment

    def _is_environment_read_by_model(self, frame: FrameType | None) -> bool:
        while frame and frame.f_globals.get("__name__") in _ENVIRONMENT_WRAPPERS:
            frame = frame.f_back
        return self.is_active and frame is not None and self._is_model_frame(frame)

    def _is_called_by_model(self, frame: FrameType | None) -> bool:
        """Returns whether a model made the call itself, or through the standard library but not an import."""
        while frame and (module := _get_top_level_name(frame)) in sys.stdlib_module_names:
            if "importlib" in module:
                return False
            frame = frame.f_back
        return frame is not None and self._is_model_frame(frame)

    def _is_model_frame(self, frame: FrameType) -> bool:
        module = _get_top_level_name(frame)
        is_library = module in sys.stdlib_module_names or is_library_file(frame.f_code.co_filename)
        return module in self.user_modules or not is_library


def _get_top_level_name(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _find_source_file(path: str) -> str:
    """Returns the source file of cached bytecode, and any other `path` unchanged."""
    with suppress(ValueError):
        return source_from_cache(path) if path.endswith(".pyc") else path
    return path
