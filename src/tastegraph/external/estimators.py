"""A rating predictor and a ranker that exchange files with a command.

A command trains and predicts in one run. So `fit` only keeps the training ratings, and the command runs when
the test pairs or users are known.
"""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator
from tastegraph.evaluation.imported import read_list_matrix, read_pair_predictions
from tastegraph.external.process import run_command
from tastegraph.external.tables import build_business_table, build_training_table
from tastegraph.external.template import PLACEHOLDERS, list_placeholders, render_command
from tastegraph.models.base import Model, Prediction
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray
from tastegraph.numerics.indices import encode_pairs
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.base import Ranker

SCORED_LIST_LENGTH = 100  # the businesses per user that get a finite score from `CommandRanker.scores`


class CommandEstimator(Estimator):
    """The base class of estimators that run a command; see docs/other-libraries.md.

    Args:
        command: A bash command with the placeholders of `template.PLACEHOLDERS`.
        conda: The environment file of the command, or None for the caller's environment.
        seed: The random seed, which the command reads from {params}.
        **parameters: The other content of {params}. A value of None is omitted.
    """

    estimated_seconds = 30.0
    reserved_params: tuple[str, ...] = ()  # the keys that a subclass adds to {params}

    def __init__(self, command: str, conda: Path | None = None, seed: int = 0, **parameters: Any) -> None:
        self.command, self.conda, self.seed, self.parameters = command, conda, seed, parameters
        self.placeholders = list_placeholders(command)
        if conda is not None and not Path(conda).expanduser().is_file():
            raise InputError(f"the conda environment file {conda} does not exist.")
        for name in parameters.keys() & self.reserved_params:
            raise InputError(f"`{name}` is reserved, since the study writes it to {{params}}. Rename it.")

    @property
    def is_thread_safe(self) -> bool:
        """False, since the runs of a command share a log and may write the same files."""
        return False

    @property
    def required_tables(self) -> tuple[str, ...]:  # type: ignore[override]
        """The ratings' extra columns, and the business tables if the command has their placeholder."""
        business_tables = ("businesses", "business_columns") if "businesses" in self.placeholders else ()
        return ("rating_columns", *business_tables)

    def get_params(self) -> dict[str, Any]:
        """Returns the constructor arguments, including those that the command reads."""
        return {"command": self.command, "conda": self.conda, "seed": self.seed, **self.parameters}

    def fit(self, train: Ratings) -> Self:
        """Keeps `train` for the command."""
        self.train_ = train
        return self

    def _run_command[T](
        self, test: pa.Table, study_params: Mapping[str, Any], read_output: Callable[[Path], T]
    ) -> T:
        """Runs the command with `test` as {test}, and returns the result of `read_output` for {output}."""
        params = {name: value for name, value in self.parameters.items() if value is not None}
        with TemporaryDirectory(prefix="tastegraph-") as directory:
            paths = {name: Path(directory, f"{name}.parquet") for name in PLACEHOLDERS}
            paths["params"] = Path(directory, "params.json")
            paths["params"].write_text(
                json.dumps(
                    {**params, "seed": self.seed, **study_params}, default=_encode_param, sort_keys=True
                )
            )
            pq.write_table(build_training_table(self.train_), paths["train"])
            pq.write_table(test, paths["test"])
            if "businesses" in self.placeholders:
                pq.write_table(build_business_table(self.train_, test), paths["businesses"])
            conda_file = Path(self.conda).expanduser() if self.conda else None
            with run_command(render_command(self.command, paths), conda_file):
                if not paths["output"].is_file():
                    raise InputError("the command succeeded, but wrote no file at {output}.")
                try:
                    return read_output(paths["output"])
                except InputError as error:
                    cause = str(error).replace(str(paths["output"]), "{output}").rstrip(".")
                    raise InputError(f"the command wrote a malformed file: {cause}.") from None


class CommandModel(CommandEstimator, Model):
    """Another program, which predicts the test ratings from the same training ratings."""

    model_key = "command"
    uses_timestamps = True

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Runs the command once for the distinct pairs; see `Model.predict`."""
        if not len(users):
            return Prediction(np.empty(0), np.empty(0, bool))
        _, rows, inverse = np.unique(encode_pairs(users, businesses), return_index=True, return_inverse=True)
        columns = {
            "user_id": pa.array(self.train_.user_ids[users[rows]], pa.string()),
            "business_id": pa.array(self.train_.business_ids[businesses[rows]], pa.string()),
        }
        pairs = pa.table({"fold": np.zeros(len(rows), np.int32), **columns})
        if dates is not None:
            if not np.array_equal(dates[rows][inverse], dates, equal_nan=True):
                raise InputError("A command predicts each pair once, so a pair cannot have two dates.")
            columns["date"] = pa.array(dates[rows].astype("datetime64[ms]"))
        values, fallback = self._run_command(
            pa.table(columns), {}, lambda path: read_pair_predictions(path, pairs, 1)
        )
        return Prediction(values[inverse], fallback[inverse])


class CommandRanker(CommandEstimator, Ranker):
    """Another program, which ranks businesses from the same training ratings."""

    model_key = "command"
    reserved_params = ("list_length", "candidates")

    def fit(self, train: Ratings) -> Self:
        """Keeps `train` for the command, and discards the lists of an earlier fit."""
        vars(self).pop("_all_lists", None)
        return super().fit(train)

    def generate_lists(self, users: IndexArray, length: int) -> IndexArray:
        """Runs the command once, and returns the codes (len(users), length), padded with `PADDING_INDEX`."""
        train = self.train_
        rated_counts = np.bincount(train.users, train.candidate_mask[train.businesses], train.n_users)
        has_candidates = rated_counts[users] < np.count_nonzero(train.candidate_mask)
        lists = np.full((len(users), length), PADDING_INDEX, np.int32)
        if has_candidates.any():
            test_users, inverse = np.unique(users[has_candidates], return_inverse=True)
            lists[has_candidates] = self._run_command(
                pa.table({"user_id": pa.array(train.user_ids[test_users], pa.string())}),
                {"list_length": length, "candidates": train.business_ids[train.candidate_mask].tolist()},
                lambda path: read_list_matrix(path, train, test_users, length),
            )[inverse]
        return lists

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns minus the rank in each user's list, and -inf elsewhere. One run lists all users."""
        lists = self._all_lists[users]
        scores = np.full((len(users), self.train_.n_businesses), -np.inf)
        rows, positions = np.nonzero(lists != PADDING_INDEX)
        scores[rows, lists[rows, positions]] = -1.0 - positions
        return scores

    @cached_property
    def _all_lists(self) -> IndexArray:
        return self.generate_lists(np.arange(self.train_.n_users, dtype=np.int32), SCORED_LIST_LENGTH)


def _encode_param(value: Any) -> Any:
    """Converts a NumPy value or a path from the Python API to a JSON type."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise InputError(f"{{params}} is JSON, which cannot hold the {type(value).__name__} {value!r}.")
