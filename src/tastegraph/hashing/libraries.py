"""Identifies installed libraries without importing them."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tastegraph.hashing.digests import compute_digest
from tastegraph.hashing.disk_cache import DISK_CACHE, hash_path


class Distribution(NamedTuple):
    """What a `.dist-info` or `.egg-info` directory says of an installed distribution."""

    name: str
    version: str
    requirements: list[str]  # names, without those of extras
    modules: list[str]  # top-level import names
    content_digest: str  # of the checksums of its installed files


@cache
def hash_library(module: str) -> str:
    """Returns a digest of the library with the top-level import name `module`, and of all that it requires.

    This package's own requirements count by version, so that digests agree between platforms. Any other
    distribution also counts by content, since users rebuild their packages without raising the version.
    """
    distributions, providers = _index_distributions()
    if module not in providers:  # copied into site-packages, or missing
        return compute_digest([hash_path(path) for path in find_module_paths(module)])
    own_requirements = _resolve_requirements(["tastegraph"])
    return compute_digest(
        {
            name: [
                distributions[name].version,
                name in own_requirements or distributions[name].content_digest,
            ]
            for name in _resolve_requirements(providers[module])
        }
    )


def find_module_paths(module: str) -> list[Path]:
    """Returns the file or the directories that a top-level `module` would be imported from."""
    try:
        spec = find_spec(module)
    except ValueError:  # it is loaded already and has no spec, like __main__
        return []
    if spec is None:
        return []
    return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))


def _resolve_requirements(names: Iterable[str]) -> set[str]:
    distributions, resolved, pending = _index_distributions()[0], set(), list(names)
    while pending:
        if (name := pending.pop()) in distributions and name not in resolved:
            resolved.add(name)
            pending += distributions[name].requirements
    return resolved


@cache
def _index_distributions() -> tuple[dict[str, Distribution], dict[str, set[str]]]:
    """Returns the distributions by name, and the names of those that provide each top-level module."""
    distributions: dict[str, Distribution] = {}
    providers = defaultdict(set)
    for directory in (path for entry in sys.path for path in sorted(Path(entry).glob("*.*-info"))):
        # An installer writes RECORD anew each time.
        marker = record if (record := directory / "RECORD").exists() else directory
        fields = DISK_CACHE.get_for_file("distribution", marker, partial(_read_distribution, directory))
        distribution = Distribution(*fields)
        distributions.setdefault(distribution.name, distribution)
        for module in distribution.modules:
            providers[module].add(distribution.name)
    return distributions, providers


def _read_distribution(directory: Path) -> Distribution:
    installed = metadata.PathDistribution(directory)
    # Scripts, bytecode and the metadata directory vary with the location of the environment.
    records = sorted(
        line
        for line in (installed.read_text("RECORD") or "").splitlines()
        if not (line.startswith(("..", "/", directory.name)) or ".pyc," in line)
    )
    modules = {re.split("[/.,]", line, maxsplit=1)[0] for line in records}
    fields = installed.metadata
    requirements = [line for line in installed.requires or [] if "extra" not in line.partition(";")[2]]
    return Distribution(
        _normalize_name(fields.get("Name", "")),
        fields.get("Version", ""),
        [_normalize_name(re.split(r"[^\w.-]", line)[0]) for line in requirements],
        sorted(modules or (installed.read_text("top_level.txt") or "").split()),
        compute_digest(records),
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
