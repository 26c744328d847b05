"""Records the input files and software versions that produced a study."""

import platform
import re
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from tastegraph.data.sources.urls import is_url, redact_url


class GitState(TypedDict):
    """The state of a Git checkout."""

    commit: str
    modified: bool  # True if tracked files have uncommitted changes
    repository: NotRequired[str]  # the redacted URL of `origin`; absent if that is not a URL


class Provenance(TypedDict):
    """The contents of provenance.json."""

    inputs: list[dict[str, Any]]  # the name, size and checksum of each raw file
    synthetic: bool
    git: GitState | None
    python: str
    libraries: dict[str, str]  # versions by lowercase distribution name


def collect_provenance(summary: Mapping[str, Any]) -> Provenance:
    """Returns the provenance in the current environment. `summary` is the contents of summary.json."""
    distributions = (distribution.metadata for distribution in reversed(list(metadata.distributions())))
    return {
        "inputs": summary["files"],
        "synthetic": summary["synthetic"],
        "git": get_git_state(Path(__file__)),
        "python": platform.python_version(),
        "libraries": {
            fields["Name"].lower(): fields["Version"] for fields in distributions if "Name" in fields
        },
    }


def get_git_state(source_path: Path) -> GitState | None:
    """Returns the state of the checkout that tracks `source_path`; None if untracked or without Git."""

    def run_git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return (
            subprocess.run(command, cwd=source_path.parent, capture_output=True, check=True)
            .stdout.decode()
            .strip()
        )

    try:
        run_git("ls-files", "--error-unmatch", source_path.name)
        state: GitState = {
            "commit": run_git("rev-parse", "HEAD"),
            "modified": bool(run_git("status", "--porcelain", "-uno")),
        }
        origin = run_git("config", "--default", "", "remote.origin.url")
    except OSError, subprocess.CalledProcessError:
        return None
    origin = re.sub(r"^git@([^:/]+):", r"https://\1/", origin)
    return (state | {"repository": redact_url(origin)}) if is_url(origin) else state
