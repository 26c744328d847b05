"""Opens the tables, predictions and lists of a finished study as DataFrames."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from tastegraph.errors import InputError, format_close_matches
from tastegraph.paths import RESULTS
from tastegraph.report.tables.spreadsheet import unescape_cell

_EXCLUDED_DIRECTORIES = {"predictions", "lists", "parts", "backups", "logs", "receipts"}
# These columns stay text even if they are empty, or if every value looks like a number.
_TEXT_COLUMNS = {
    *("study", "task", "method", "reference", "rival", "parent", "metric", "sweep", "by", "group", "id"),
    *("user_id", "business_id", "part", "settings", "at_edge", "left_out", "reason", "note", "context"),
}
_INTEGER_PATTERN = r"0|-?[1-9]\d{0,17}"
_FLOAT_PATTERN = r"-?((0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?|inf)|nan"
_DATE_PATTERN = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class StudyOutputs:
    """The files in the output `directory` of a study or a comparison. Create an instance with `open_study`.

    `study["sweeps/depth"]` reads the table of that name, and `study.metrics` is short for `study["metrics"]`.
    Each access reads the file again.
    """

    directory: Path

    @property
    def table_names(self) -> list[str]:
        """The path of each CSV and Parquet table, relative to `directory` and without its suffix."""
        return list(_find_tables(self.directory))

    @property
    def config(self) -> dict[str, Any]:
        """The resolved config of the study's latest run."""
        if not (path := self.directory / "config.yaml").is_file():
            raise InputError(f"{path} does not exist. For a comparison, open one of its member studies.")
        return yaml.safe_load(path.read_bytes())

    def __contains__(self, name: str) -> bool:
        return name in self.table_names

    def __getitem__(self, name: str) -> pd.DataFrame:
        paths = _find_tables(self.directory)
        if (path := paths.get(re.sub(r"\.(csv|parquet)$", "", str(name)))) is None:
            raise _build_missing_error(self.directory, "table", name, paths)
        return _read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name == "directory":  # copy and pickle look these up on an empty instance
            raise AttributeError(name)
        if name not in self:
            raise _MissingTableError(
                *_build_missing_error(self.directory, "table", name, self.table_names).args
            )
        return self[name]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.table_names)]

    def __repr__(self) -> str:
        return f"<StudyOutputs of {self.directory}: {', '.join(self.table_names)}>"

    def read_predictions(self, *methods: str) -> pd.DataFrame:
        """Returns the test predictions of `methods` (default: all), as in `Results.predictions`."""
        return self._read_estimator_files("predictions", methods)

    def read_lists(self, *rankers: str) -> pd.DataFrame:
        """Returns the lists of `rankers` (default: all), as in `RankingResults.lists`."""
        return self._read_estimator_files("lists", rankers)

    def _read_estimator_files(self, subdirectory: str, names: Iterable[str]) -> pd.DataFrame:
        paths = {path.stem: path for path in sorted((self.directory / subdirectory).glob("[!.]*.parquet"))}
        if not paths:
            raise InputError(f"The study {self.directory} has no {subdirectory}.")
        for name in names:
            if name not in paths:
                raise _build_missing_error(self.directory, f"{subdirectory} of", name, paths)
        frames = {name: pd.read_parquet(paths[name]) for name in names or paths}
        return pd.concat(frames, names=["method"]).reset_index("method").reset_index(drop=True)


class _MissingTableError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works."""


def open_study(study: str | Path) -> StudyOutputs:
    """Opens `study`: the name of a study or a comparison under results/, or the path of its directory."""
    candidates = [RESULTS / study, Path(study).expanduser()]
    for directory in candidates:
        if _is_output_directory(directory):
            return StudyOutputs(directory.absolute())
    names = sorted(path.name for path in RESULTS.glob("*") if _is_output_directory(path))
    raise InputError(
        f"{str(study)!r} is neither a study in {RESULTS.absolute()} nor the output directory of one."
        f"{format_close_matches(Path(study).name, names)} Available: {', '.join(names) or 'none'}."
    )


def _is_output_directory(directory: Path) -> bool:
    markers = ("source.txt", "owner.json", "evaluation.json", "comparison.json")
    return any((directory / name).is_file() for name in markers)


def _find_tables(directory: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted([*directory.rglob("*.parquet"), *directory.rglob("*.csv")]):
        relative_path = path.relative_to(directory)
        is_hidden = any(part.startswith(".") for part in relative_path.parts)
        if not is_hidden and relative_path.parts[0] not in _EXCLUDED_DIRECTORIES:
            paths.setdefault(relative_path.with_suffix("").as_posix(), path)
    return paths


def _build_missing_error(directory: Path, noun: str, name: str, available: Iterable[str]) -> InputError:
    return InputError(
        f"The study {directory} has no {noun} {name!r}.{format_close_matches(str(name), available)} "
        f"Available: {', '.join(available) or 'none'}."
    )


def _read_csv(path: Path) -> pd.DataFrame:
    """Reads a table that `write_csv` wrote. Only an empty cell is missing, so the name "NA" is preserved."""
    frame = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
    return pd.DataFrame({unescape_cell(name): _convert_column(column) for name, column in frame.items()})


def _convert_column(column: pd.Series) -> pd.Series:
    """Converts the text `column` to the narrowest dtype that holds all its values, or else unescapes it."""
    values, has_missing = column.dropna(), column.hasnans
    if column.name not in _TEXT_COLUMNS:
        if values.empty:
            return column.astype(float)
        if values.isin(["True", "False"]).all():
            return column.map({"True": True, "False": False}).astype("boolean" if has_missing else bool)
        if values.str.fullmatch(_INTEGER_PATTERN).all():
            return column.astype("Int64" if has_missing else "int64")
        if values.str.fullmatch(_FLOAT_PATTERN).all():
            return column.astype(float)
        if values.str.fullmatch(_DATE_PATTERN).all():
            return pd.to_datetime(column)
    return column.map(unescape_cell, na_action="ignore").astype("str")
