"""Publishes a job's files only when all of them are complete."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tastegraph.hashing.digests import compute_digest
from tastegraph.pipeline.job_spec import JobSpec

STAGING_PREFIX = ".partial-"  # of the name of a staging directory


@contextmanager
def stage_outputs(spec: JobSpec) -> Iterator[dict[str, Path]]:
    """Yields a temporary path for the manifest and each output, and renames them if the block succeeds.

    Removing the directories of earlier attempts also stops a cluster job that outlived its Snakemake process
    from publishing over this one.
    """
    destinations, name = _get_destinations(spec), _get_directory_name(spec, os.getpid())
    try:
        for parent in {path.parent for path in destinations.values()}:
            for earlier in parent.glob(f"{glob.escape(_get_prefix(spec))}*"):
                shutil.rmtree(earlier, ignore_errors=True)
            (parent / name).mkdir(parents=True)
        temporary_paths = {file: path.parent / name / path.name for file, path in destinations.items()}
        yield temporary_paths
        for file, path in temporary_paths.items():
            path.replace(destinations[file])
    finally:
        remove_staging_directories(spec, os.getpid())


def remove_staging_directories(spec: JobSpec, process_id: int) -> None:
    """Removes the temporary files of the attempt that `process_id` made on this host."""
    for parent in {path.parent for path in _get_destinations(spec).values()}:
        shutil.rmtree(parent / _get_directory_name(spec, process_id), ignore_errors=True)


def _get_destinations(spec: JobSpec) -> dict[str, Path]:
    """Outputs are relative to the working directory, from which Snakemake moves them under `shadow`."""
    outputs = {file: Path(file) for file in spec.output_files}
    return {spec.manifest: Path(spec.project, spec.manifest), **outputs}


def _get_prefix(spec: JobSpec) -> str:
    return f"{STAGING_PREFIX}{compute_digest(spec.manifest)}-"


def _get_directory_name(spec: JobSpec, process_id: int) -> str:
    return f"{_get_prefix(spec)}{os.uname().nodename}-{process_id}"
