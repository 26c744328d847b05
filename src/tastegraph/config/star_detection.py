"""Detects data without stars before any job runs, since a rule's outputs are fixed at that time."""

from tastegraph.config.schema import Config
from tastegraph.config.source import Source
from tastegraph.data.readers import discovery
from tastegraph.hashing.code import CODE_HASHER
from tastegraph.hashing.disk_cache import DISK_CACHE

_PROBE_MODULE = "tastegraph.data.readers.star_probe"


def detect_missing_stars(source: Source, config: Config) -> bool:
    """Returns whether `source` is known to have no stars, from `config` or from the start of a local table.

    The probe imports pyarrow, so its result is cached until the data, the reader or its options change.
    """
    if config.columns.stars is False or config.line_per_user:
        return True
    is_json = any(extension in discovery.JSON_EXTENSIONS for _, extension in source.layout)
    if config.columns.stars or is_json or (path := source.path) is None:
        return False

    def run_probe() -> bool:
        from tastegraph.data.readers.star_probe import probe_missing_stars

        return probe_missing_stars(path, **config.reader_options)

    key = ["missing stars", source.directory, CODE_HASHER.hash_modules([_PROBE_MODULE]).digest]
    return DISK_CACHE.get_or_compute(key, run_probe)
