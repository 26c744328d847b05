"""Fits methods and rankers, and wraps them to take and return external ids."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from tastegraph.api import entries
from tastegraph.api.dataset import Dataset, to_arrow_table
from tastegraph.api.threads import limit_threads, select_thread_count
from tastegraph.data.indexing import get_timestamps
from tastegraph.data.ratings import Ratings
from tastegraph.data.readers.columns import select_columns
from tastegraph.data.readers.dates import parse_dates
from tastegraph.data.text.corpus import Corpus
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, fit_estimator
from tastegraph.models.base import Model
from tastegraph.models.prediction import validate_and_clip_prediction
from tastegraph.models.query_times import convert_query_times
from tastegraph.numerics.arrays import BoolArray, IndexArray
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.content.similar_text import TextSimilarity
from tastegraph.recommend.fitting import fit_recommender
from tastegraph.recommend.recommender import Recommender
from tastegraph.recommend.search.indexing import build_term_index
from tastegraph.recommend.search.term_index import TermIndex
from tastegraph.recommend.storage import serialization


@dataclass(frozen=True)
class Predictor:
    """A `model` fitted on `data`, which predicts stars by user id and business id."""

    data: Dataset
    model: Model

    @cached_property
    def _id_indexes(self) -> dict[str, pd.Index]:
        ratings = self.data.ratings_with_cold_codes
        return {"user_id": pd.Index(ratings.user_ids), "business_id": pd.Index(ratings.business_ids)}

    def _encode_query(self, **columns: Any) -> tuple[pa.Table, dict[str, IndexArray]]:
        """Returns `columns` as a table with string ids, and the codes of each id column.

        Ids are converted as the readers convert them. An unknown id gets the last code, the sentinel.
        """
        sequences = {
            name: _to_positional_values(ids)
            for name, ids in columns.items()
            if pd.api.types.is_list_like(ids)
        }
        if len(lengths := {len(ids) for ids in sequences.values()}) > 1:
            raise InputError(f"{' and '.join(sequences)} differ in length.")
        frame = pd.DataFrame(columns | sequences, index=range(max(lengths, default=1)))
        parsed = select_columns(
            to_arrow_table(frame, "query"), "query", {name: [name] for name in columns}, columns
        )
        ids = {name: parsed.get_text(name) for name in columns if name in self._id_indexes}
        codes = {}
        for name, column in ids.items():
            parsed.reject_rows(column.is_null(), name, "is blank.")
            id_index, encoded = self._id_indexes[name], column.combine_chunks().dictionary_encode()
            unique_codes = id_index.get_indexer(encoded.dictionary.to_pandas()) % len(id_index)
            codes[name] = unique_codes.astype(np.int32)[encoded.indices.to_numpy()]
        return pa.table(ids | {"date": parse_dates(parsed)}), codes

    def predict(self, users: Any, businesses: Any, dates: Any = None) -> pd.DataFrame:
        """Predicts stars for (user, business) pairs. Each argument is a scalar or a sequence.

        Args:
            users: User ids. An id that is not in the data is predicted as a cold-start user.
            businesses: Business ids. Unknown ids are likewise cold-start businesses.
            dates: The dates of the ratings, if available.

        Returns:
            One row per pair, with the columns user_id, business_id, prediction and fallback.
        """
        query, codes = self._encode_query(
            user_id=users, business_id=businesses, **({} if dates is None else {"date": dates})
        )
        with threadpool_limits(1):
            result = self.model.predict(
                codes["user_id"], codes["business_id"], convert_query_times(self.model, get_timestamps(query))
            )
        values, fallback = validate_and_clip_prediction(
            result, query.num_rows, self.data.scale, type(self.model).__name__
        )
        return query.drop_columns("date").to_pandas().assign(prediction=values, fallback=fallback)


def _to_positional_values(values: Any) -> Any:
    """Drops the index of `values`. A Series stays an array, since a list of millions of ids is slow."""
    return values.array if isinstance(values, pd.Series | pd.Index) else list(values)


def fit(method: str | Model, data: Dataset, *, threads: int | None = None, **settings: Any) -> Predictor:
    """Fits a copy of `method`, a name or an instance, on all of `data`.

    `threads` is as in `cross_validate`, and `settings` are as in `api.method`.
    """
    model, thread_count = _resolve_estimator(method, Model, threads, settings)
    with limit_threads(thread_count):
        fit_estimator(model, _prepare_training_set(data.ratings_with_cold_codes, data.load_corpus(model)))
    return Predictor(data, model)


def fit_ranker(
    ranker: str | Ranker, data: Dataset, *, threads: int | None = None, **settings: Any
) -> Recommender:
    """Fits a copy of `ranker`, a name or an instance, on all of `data`. The parameters are those of `fit`."""
    model, thread_count = _resolve_estimator(ranker, Ranker, threads, settings)
    train = _prepare_training_set(data.ratings, data.load_corpus(model))
    with limit_threads(thread_count):
        recommender = fit_recommender(model, train)
    if train.tokens is None:  # the ranker needs no tokens, so the text is read only for a query
        recommender.term_index_factory = partial(_index_reviews, data, recommender.catalog.candidate_mask)
    return recommender


def _resolve_estimator[E: Estimator](
    name_or_instance: Any, base_class: type[E], threads: int | None, settings: dict[str, Any]
) -> tuple[E, int]:
    """Returns the estimator and its thread count. A command or a class that takes `threads` receives it."""
    if threads is not None and (
        "command" in settings or entries.is_hyperparameter("threads", name_or_instance, base_class, settings)
    ):
        settings, threads = settings | {"threads": threads}, None
    estimator = entries.resolve_estimator(name_or_instance, base_class, **settings)
    return estimator, select_thread_count(threads, estimator)


def _index_reviews(data: Dataset, business_mask: BoolArray) -> TermIndex | None:
    corpus = data.load_corpus(TextSimilarity())  # any estimator that requires tokens selects this corpus
    return build_term_index(_prepare_training_set(data.ratings, corpus), business_mask)


def load_recommender(study: str | Path) -> Recommender:
    """Loads the recommender from `study`, a study directory or a file. Warns if its data has changed."""
    path = serialization.get_recommender_path(Path(study).expanduser())
    saved_recommender = serialization.load_recommender(path)
    if warning := saved_recommender.get_staleness_warning(path.parent / "data"):
        warnings.warn(warning, stacklevel=2)
    return saved_recommender.recommender


def _prepare_training_set(ratings: Ratings, corpus: Corpus | None) -> Ratings:
    """Copies `ratings` with the text in `corpus`, and without cached fits, whose code may have changed."""
    return replace(corpus.attach_text(ratings) if corpus else ratings)
