"""Restores a job's outputs from the run cache, or runs its step and stores them."""

import gc
import os
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from tastegraph.errors import InputError
from tastegraph.hashing.bytecode import enable_hash_validation
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.hashing.digests import compute_digest, get_stat_signature
from tastegraph.hashing.disk_cache import DISK_CACHE, DISK_CACHE_FILE, hash_path
from tastegraph.hashing.imports import is_library_file
from tastegraph.nested import iter_leaves, map_leaves
from tastegraph.numerics.parallel import use_threads
from tastegraph.paths import JOB_LOG_VARIABLE, RUN_CACHE_DIRECTORY
from tastegraph.pipeline.dependencies import check_dependencies, hash_source
from tastegraph.pipeline.dependency_recorder import DependencyRecorder
from tastegraph.pipeline.job_spec import JobSpec, JobStatus, defers_errors, report_failure, write_status
from tastegraph.pipeline.manifest import Manifest
from tastegraph.pipeline.named_files import is_user_source
from tastegraph.pipeline.run_cache import RunCache, iter_entries
from tastegraph.pipeline.staging import stage_outputs
from tastegraph.pipeline.task import JobContext


def run_job(spec: JobSpec, log: Path, thread_count: int) -> int:
    """Runs the job in this process, reports how it ended, and returns its exit code."""
    _prepare_process(spec)
    os.environ[JOB_LOG_VARIABLE] = str(log)
    # Libraries create many long-lived objects as they load. Scanning them for garbage is wasted time.
    gc.set_threshold(100_000)
    start_time = time.perf_counter()
    try:
        is_restored = _produce_outputs(spec, thread_count)
    except (Exception, SystemExit) as error:
        details = traceback.format_exc()
        is_expected = isinstance(error, InputError | OSError | MemoryError)
        if not (is_expected or defers_errors()):
            print(f"\n{details}", end="", file=sys.stderr)
        cause = (
            str(error) if is_expected and str(error) else traceback.format_exception_only(error)[-1].strip()
        )
        cause += "" if is_expected else _locate_in_user_code(error)
        report_failure(spec, log, cause, details, error.overrides if isinstance(error, InputError) else ())
        return 1
    seconds = time.perf_counter() - start_time
    usage = f"{seconds:.2f} s, {sum(os.times()[:4]):.2f} CPU s, {_get_peak_megabytes():.0f} MB at most"
    write_status(
        spec, JobStatus(is_restored), log, f"{usage}{', restored from the run cache' * is_restored}\n"
    )
    gc.freeze()
    return 0


def is_cached(spec: JobSpec) -> bool:
    """Returns whether the run cache has an entry for the job. Like `run_job`, it modifies this process.

    It trusts the checksums in the manifests of the inputs, which `run_job` then verifies.
    """
    if spec.is_forced:
        return False
    _prepare_process(spec)
    checksums = {
        file: _read_recorded_checksum(spec, file) or _hash_input(file) for file in iter_leaves(spec.inputs)
    }
    key = _compute_key(spec, checksums)
    return any(
        entry and check_dependencies(entry.dependencies, Path(spec.project), Path(spec.directory))
        for _, entry in iter_entries(RunCache(spec.project / RUN_CACHE_DIRECTORY).entry_directory / key)
    )


def _prepare_process(spec: JobSpec) -> None:
    sys.path += spec.search_path  # last, so that no module of the user's can replace a library
    enable_hash_validation()
    DISK_CACHE.attach_file(spec.project / DISK_CACHE_FILE)


def _compute_key(spec: JobSpec, input_checksums: dict[str, str]) -> str:
    return compute_digest([spec.fingerprint, map_leaves(input_checksums.get, spec.inputs)])


def _produce_outputs(spec: JobSpec, thread_count: int) -> bool:
    """Returns whether the outputs were restored. A job without outputs always runs."""
    signatures = {file: get_stat_signature(Path(file)) for file in iter_leaves(spec.inputs)}
    checksums = {file: _verify_input(spec, file) for file in signatures}
    if not spec.output_files:
        _run_step(spec, {}, thread_count)
        return False
    project = Path(spec.project)
    cache = RunCache(project / RUN_CACHE_DIRECTORY)
    key = _compute_key(spec, checksums)
    inputs = {os.path.normpath(file): checksum for file, checksum in checksums.items()}
    remove_if_disabled = spec.params.get("remove_if_disabled", False)
    make_manifest = partial(
        Manifest, spec.step, spec.fingerprint, key, inputs, remove_if_disabled=remove_if_disabled
    )
    with stage_outputs(spec) as temporary_paths:
        outputs = {file: temporary_paths[file] for file in spec.output_files}
        is_current = partial(check_dependencies, project=project, study_directory=Path(spec.directory))
        entry = None if spec.is_forced else cache.restore_outputs(key, list(outputs.values()), is_current)
        if entry:
            manifest = make_manifest(dict(zip(outputs, entry.checksums, strict=True)), entry.dependencies)
        else:
            with _watch_sources(spec), DependencyRecorder(spec) as recorder:
                _run_step(spec, outputs, thread_count)
            for file, signature in signatures.items():
                if get_stat_signature(Path(file)) != signature and _hash_input(file) != checksums[file]:
                    raise _build_change_error(file)
            for file in (file for file, path in outputs.items() if not path.is_file()):
                raise InputError(f"{spec.step}.run did not write its output {file} as a file.")
            output_checksums = {file: compute_sha256(path) for file, path in outputs.items()}
            manifest = make_manifest(output_checksums, recorder.collect_dependencies())
            try:
                if spec.is_forced:
                    cache.remove_variants(key, is_current)
                cache.store_outputs(manifest, outputs)
            except OSError as error:  # the outputs are still published, and stay until the cache holds them
                print(f"Warning: {spec.name} is not in the run cache: {error}", file=sys.stderr)
        temporary_paths[spec.manifest].write_text(manifest.to_json(Path(spec.manifest)), encoding="utf-8")
    return entry is not None


def _run_step(spec: JobSpec, temporary_paths: dict[str, Path], thread_count: int) -> None:
    params = spec.params | {name: os.environ[variable] for name, variable in spec.secret_params.items()}
    outputs = map_leaves(lambda file: temporary_paths[os.path.normpath(file)], spec.outputs)
    task = JobContext(spec.name, params, map_leaves(Path, spec.inputs), outputs, thread_count)
    with use_threads(thread_count):
        import_module(spec.step).run(task)


def _hash_input(file: str) -> str:
    return compute_sha256(Path(file)) if Path(file).is_file() else str(hash_path(Path(file)))


def _read_recorded_checksum(spec: JobSpec, file: str) -> str | None:
    producer = spec.upstream.get(file)
    manifest = Manifest.from_file(Path(producer["manifest"]), Path(spec.project)) if producer else None
    return manifest.outputs.get(os.path.normpath(file)) if manifest else None


def _verify_input(spec: JobSpec, file: str) -> str:
    """Returns the checksum of an input. Raises `InputError` unless it is what its planned job wrote."""
    checksum = _hash_input(file)
    if not (producer := spec.upstream.get(file)):
        return checksum
    manifest = Manifest.from_file(Path(producer["manifest"]), Path(spec.project))
    if manifest is None or manifest.fingerprint != producer["fingerprint"]:
        problem = "was made with other settings, code or data than the current ones"
    elif manifest.outputs.get(os.path.normpath(file)) != checksum:
        problem = "has been replaced or edited since it was made"
    else:
        return checksum
    raise InputError(f"{file} {problem}. Run the same command again with `-R {producer['rule']}`.")


@contextmanager
def _watch_sources(spec: JobSpec) -> Iterator[None]:
    """Raises `InputError` unless the source files are those of the fingerprint throughout the block."""

    def verify_sources() -> dict[str, list[int]]:
        sizes_and_mtimes = {}
        for file, digest in spec.watched_files.items():
            if not (signature := get_stat_signature(Path(file))) or hash_source(Path(file)) != digest:
                raise _build_change_error(file)
            sizes_and_mtimes[file] = signature[:2]
        return sizes_and_mtimes

    before = verify_sources()
    yield
    for file, size_and_mtime in verify_sources().items():
        if size_and_mtime != before[file]:  # an edit that has been undone may still have been read
            raise _build_change_error(file)


def _locate_in_user_code(error: BaseException) -> str:
    """Returns the innermost line of the user's code in the traceback of `error`, or "" if there is none."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_user_source(frame.filename) and not is_library_file(frame.filename):
            return (
                f"\n  in {frame.name}, {frame.filename.removeprefix(f'{Path.cwd()}/')}, line {frame.lineno}"
            )
    return ""


def _build_change_error(file: str) -> InputError:
    return InputError(f"{file} has changed since this run began. Run the same command again.")


def _get_peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
