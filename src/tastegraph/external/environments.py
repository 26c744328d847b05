"""Locates the conda environment that Snakemake creates for a command. Planning imports this module."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tastegraph.errors import InputError
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.paths import BUNDLE

LINK_DIRECTORY = Path(".snakemake/environments")


def get_environment_link(conda_file: Path) -> Path:
    """Returns the symbolic link to the environment of `conda_file`, which environment.smk creates."""
    return LINK_DIRECTORY / compute_sha256(conda_file)[:16]


def get_marker_file(conda_file: Path, consumer: str) -> str:
    """Returns the empty file that tells the rule `consumer` that the environment of `conda_file` exists."""
    return f"{get_environment_link(conda_file)}.markers/{consumer}"


def activate_environment(conda_file: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns `variables` for a process in the environment of `conda_file`, which is created if missing.

    `conda activate` would start conda for each run, and add its CPU time to the command's.
    """
    link = get_environment_link(conda_file)
    if not link.exists():  # in a workflow, an earlier job has created it
        _create_environment(conda_file)
    prefix = link.readlink()
    state_file = prefix / "conda-meta/state"  # holds the `variables` section of `conda_file`
    state = json.loads(state_file.read_bytes()) if state_file.exists() else {}
    return {
        **{name: value for name, value in variables.items() if name not in ("PYTHONPATH", "PYTHONHOME")},
        "PATH": f"{prefix}/bin:{variables.get('PATH', '')}",
        "CONDA_PREFIX": str(prefix),
        "PYTHONNOUSERSITE": "1",
        **state.get("env_vars", {}),
    }


def _create_environment(conda_file: Path) -> None:
    """Runs environment.smk by itself, for the Python API."""
    arguments = [
        get_marker_file(conda_file, "api"),
        "--snakefile",
        f"{BUNDLE}/workflow/rules/environment.smk",
    ]
    options = ["--force", "--nolock", "--sdm", "conda", "--cores", "1", "--workflow-profile", "none"]
    process = subprocess.run(
        [
            sys.executable,
            "-m",
            "snakemake",
            *arguments,
            *options,
            "--config",
            f"conda={conda_file.absolute()}",
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if process.returncode:
        raise InputError(f"conda: Snakemake could not create the environment {conda_file}:\n{process.stdout}")
