"""Records what a running job imports and reads, as a compiler's depfile does.

Import statements do not show a computed import, a data file or an environment variable.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from tastegraph.errors import InputError
from tastegraph.external.references import ESTIMATOR_MODULE
from tastegraph.hashing.code import parse_module
from tastegraph.hashing.digests import get_stat_signature
from tastegraph.hashing.imports import is_library_file
from tastegraph.nested import iter_leaves
from tastegraph.paths import PACKAGE
from tastegraph.pipeline.dependencies import JOB_VARIABLE, PACKAGE_PREFIX, DependencyKind, hash_dependency
from tastegraph.pipeline.job_spec import JobSpec
from tastegraph.pipeline.named_files import NamedFileScanner, is_user_source, read_literals
from tastegraph.pipeline.staging import STAGING_PREFIX
from tastegraph.pipeline.tracing import AccessTracer

MODIFIED = "modified while the job ran"  # a digest that nothing has, so the job runs again next time
_CLOCK_TICK_NS = 10**7  # file times come from a coarser clock than `time.time_ns`
_SYSTEM_DIRECTORIES = (
    *("/dev/std", "/dev/fd/", "/etc/", "/proc/", "/sys/", "/System/"),
    *("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/share/fonts/", "/usr/share/zoneinfo/"),
    *(f"{sys.prefix}/lib/", f"{sys.base_prefix}/lib/"),
)
_DERIVED_FILE = re.compile(rf"/__pycache__/|/{re.escape(STAGING_PREFIX)}|\.(dist|egg)-info/|\.nb[ic]$")
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]{2,}")


class DependencyRecorder:
    """A context manager around the step of the job `spec`. Use it once in a process."""

    def __init__(self, spec: JobSpec) -> None:
        self.spec, self.project, self.working_directory = spec, Path(spec.project), Path.cwd()
        self.start_ns = time.time_ns() - _CLOCK_TICK_NS
        self.initial_modules, self.initial_environment = dict(sys.modules), dict(os.environ)
        self.tracer = AccessTracer(spec.user_modules)
        self.has_command = ESTIMATOR_MODULE in spec.params.get("modules", [])
        self.scanner = NamedFileScanner(spec) if spec.user_modules or self.has_command else None

    def __enter__(self) -> Self:
        if self.spec.traces_reads:
            self.tracer.start_tracing()
        return self

    def __exit__(self, *exception: object) -> None:
        self.tracer.stop_tracing()
        os.environ.clear()  # the job may have set a variable after it read the default
        os.environ.update(self.initial_environment)

    def collect_dependencies(self) -> dict[str, str | None]:
        """Returns the digest of each thing that the job used and that its cache key does not cover."""
        modules = {
            name: file
            for name, module in list(sys.modules.items())
            if name not in self.initial_modules and (file := self._get_module_file(module))
        }
        # Each path maps to whether it changed while the job ran.
        paths = dict.fromkeys(filter(self._is_tracked, modules.values()), False) | dict(
            self._iter_read_files()
        )
        sources = [Path(path) for path in paths if is_user_source(path)]
        paths = dict(self._iter_named_files(sources)) | paths
        paths |= {
            path: False
            for path in self.tracer.listed_directories
            if self._is_tracked(path) and Path(path).is_dir()
        }
        for file in self.spec.watched_files:
            paths.pop(file, None)
        for file in [*iter_leaves(self.spec.inputs), *self.spec.output_files]:
            for root in (self.working_directory, self.project):
                paths.pop(os.path.normpath(root / file), None)
        # The fork server has thousands of modules, and most jobs have no path left.
        for file in filter(None, map(self._get_module_file, self.initial_modules.values())) if paths else []:
            paths.pop(file, None)
        dependencies = {
            name: is_modified for path, is_modified in paths.items() for name in self._name_path(path)
        }
        dependencies |= dict.fromkeys(
            [*self._name_variables(sources), *self._name_libraries(modules, sources)], False
        )
        return {
            name: MODIFIED if is_modified else hash_dependency(name, self.project, Path(self.spec.directory))
            for name, is_modified in sorted(dependencies.items())
        }

    def _iter_read_files(self) -> Iterator[tuple[str, bool]]:
        """Yields each file that was opened for reading and whether it changed, except scratch files."""
        for path, signature in self.tracer.read_files.items():
            exists, has_changed = Path(path).exists(), get_stat_signature(Path(path)) != signature
            is_scratch = path in self.tracer.written_files or not exists or self._is_recent(signature)
            if (
                self._is_tracked(path)
                and (Path(path).is_file() or not exists)
                and not (has_changed and is_scratch)
            ):
                yield path, has_changed

    def _iter_named_files(self, sources: list[Path]) -> Iterator[tuple[str, bool]]:
        """Yields each file that one of the job's strings names and whether it changed, except outputs."""
        if self.scanner is None:
            return
        initial_signatures = self.tracer.command_signatures | self.scanner.initial_signatures
        candidates = self.scanner.iter_candidates(sources, self.tracer.command_arguments)
        for path in set(filter(None, map(self.tracer.normalize_path, candidates))):
            if self._is_tracked(path) and not (
                path in self.tracer.written_files or path in self.tracer.read_files
            ):
                signature = get_stat_signature(Path(path))
                has_changed = (
                    signature != initial_signatures[path]
                    if path in initial_signatures
                    else self._is_recent(signature)
                )
                if not self.scanner.is_job_output(
                    path, has_changed, is_new=initial_signatures.get(path) is None
                ):
                    yield path, has_changed

    def _name_path(self, path: str) -> Iterator[str]:
        """Yields the dependencies that stand for the file or directory at `path`."""
        if path.startswith(PACKAGE_PREFIX) and not Path(path).is_dir():
            yield f"{DependencyKind.PACKAGE_FILE}:{path.removeprefix(PACKAGE_PREFIX)}"
            return
        # Under Snakemake's `shadow`, the working directory mirrors the project.
        roots = [root for root in (self.working_directory, self.project) if f"{path}/".startswith(f"{root}/")]
        roots += [self.project] * (path in self.tracer.relative_paths)
        name = os.path.relpath(path, roots[0]) if roots else path
        file_kind = DependencyKind.COMMAND_FILE if self.has_command else DependencyKind.FILE
        yield f"{DependencyKind.DIRECTORY if Path(path).is_dir() else file_kind}:{name}"
        if Path(name).is_relative_to(self.spec.directory):  # the path may have been derived from an input's
            yield f"{DependencyKind.STUDY_PATH}:{Path(name).relative_to(self.spec.directory)}"

    def _name_variables(self, sources: list[Path]) -> Iterator[str]:
        for name in self.tracer.variables:
            if not JOB_VARIABLE.fullmatch(name):
                yield f"{DependencyKind.VARIABLE}:{name}"
        if self.tracer.has_iterated_environment:  # the literals show which variables it looked for
            for literal in (literal for source in sources for literal in read_literals(source)):
                if _VARIABLE_NAME.fullmatch(literal):
                    yield f"{DependencyKind.VARIABLE_PREFIX}:{literal}"

    def _name_libraries(self, modules: dict[str, str], sources: list[Path]) -> Iterator[str]:
        """Yields the libraries among `modules`, and the preloaded ones that `sources` import."""
        if not self.spec.user_modules or self.spec.is_isolated:  # the planning process has other libraries
            return
        names = list(modules)
        for source in sources:
            with suppress(OSError, InputError):
                names += parse_module(source).imports
        for name in {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {PACKAGE.name}:
            file = self._get_module_file(sys.modules.get(name)) or ""
            # Cython also registers helper modules from inside a package under top-level names.
            if is_library_file(file) and re.search(rf"-packages/{re.escape(name)}[/.]", file):
                yield f"{DependencyKind.LIBRARY}:{name}"

    def _is_tracked(self, path: str) -> bool:
        if is_library_file(path) and not path.startswith(PACKAGE_PREFIX):
            return False
        is_scratch = any(
            f"{path}/".startswith(f"{directory}/") for directory in self.tracer.created_directories
        )
        return not (is_scratch or path.startswith(_SYSTEM_DIRECTORIES) or _DERIVED_FILE.search(path))

    def _is_recent(self, signature: list[int] | None) -> bool:
        return signature is not None and self.start_ns <= signature[2] <= time.time_ns()

    def _get_module_file(self, module: object) -> str | None:
        with suppress(AttributeError):  # `getattr` could make a lazy module import something
            return self.tracer.normalize_path(object.__getattribute__(module, "__dict__").get("__file__"))
        return None
