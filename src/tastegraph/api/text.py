"""Reads a data set's review text on demand, for the estimators that require it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import pyarrow as pa

from tastegraph.config_format import TEXT_TABLES
from tastegraph.data.demo import write_demo_city
from tastegraph.data.text.corpus import Corpus
from tastegraph.data.text.reading import extract_texts
from tastegraph.data.text.selection import build_corpus, select_reviews
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, iter_nested_values


@dataclass(frozen=True, eq=False)
class TextSource:
    """The origin of a data set: an absolute path, a table, or None for the demo city."""

    location: Path | pa.Table | None
    reader_options: dict[str, Any]

    def read_corpus(self, rating_tables: Iterable[pa.Table], required_tables: frozenset[str]) -> Corpus:
        """Reads the `required_tables`, of `TEXT_TABLES`, for the pairs in `rating_tables`."""
        with self._open_location() as location, TemporaryFile() as file:
            index = extract_texts(location, file, **self.reader_options)
            return build_corpus(select_reviews(index, file, rating_tables), file, required_tables)

    @contextmanager
    def _open_location(self) -> Iterator[Path | pa.Table]:
        if self.location is None:
            with TemporaryDirectory() as directory:
                write_demo_city(Path(directory))
                yield Path(directory)
        elif isinstance(self.location, Path) and not self.location.exists():
            raise InputError(
                f"{self.location} no longer exists, and review text is read only when an estimator requires "
                'it. Restore it, or load the data with columns={"text": False}.'
            )
        else:
            yield self.location


def find_text_tables(value: Any) -> frozenset[str]:
    """Returns the `TEXT_TABLES` that the estimators in `value`, at any depth, require."""
    return TEXT_TABLES.intersection(
        table
        for item in iter_nested_values(value)
        if isinstance(item, Estimator)
        for table in (*item.required_tables, *find_text_tables(item.get_params()))
    )
