"""Determines from the start of a source's first ratings table whether it has a column of stars."""

import io
from pathlib import Path
from typing import Any

from tastegraph.data.readers import discovery
from tastegraph.data.readers.archives import visit_tables
from tastegraph.data.readers.json_records import is_json
from tastegraph.data.readers.options import SPLIT_PARTS, ReaderOptions
from tastegraph.data.readers.source import read_review_batches
from tastegraph.errors import InputError

SAMPLE_BYTES = 1 << 18


class _StopProbe(Exception):
    """Ends the traversal, which would otherwise read an archive to its end. `args[0]` is the result."""


def probe_missing_stars(path: Path, **option_values: Any) -> bool:
    """Returns whether the ratings at `path` have no stars. `option_values` are fields of `ReaderOptions`.

    The result is False for JSON, whose keys may vary by record, and for input that the reader rejects.
    """
    options = ReaderOptions(**option_values)
    selector = discovery.FileSelector(options.split)

    def probe_table(name: str, role: str, stream: Any) -> None:
        if discovery.get_extension(name) in discovery.JSON_EXTENSIONS or is_json(stream.peek(512)):
            raise _StopProbe(False)
        if role == discovery.BUSINESSES or not stream.peek(1):
            return
        if not stream.peek(4).startswith(b"PAR1"):
            stream = io.BufferedReader(io.BytesIO(stream.read(SAMPLE_BYTES) + stream.readline(SAMPLE_BYTES)))
        (parsed,) = read_review_batches(stream, name, options, role not in SPLIT_PARTS, [])
        raise _StopProbe("stars" not in parsed.table.column_names)

    try:
        for file, role in selector.find_files(path).items():
            with file.open("rb") as stream:
                visit_tables(stream, str(file), role, selector, probe_table)
    except _StopProbe as stop:
        return stop.args[0]
    except InputError, OSError:  # the job that reads the data reports these
        pass
    return False
