"""Stacked generalization: combines models with a meta-learner fitted on their out-of-fold predictions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from operator import call
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy.optimize import nnls

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold, build_inner_folds
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.estimators.base import clone_recursively, fit_cached
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.models.base import Model, Prediction
from tastegraph.models.ensemble.folds import select_first_folds
from tastegraph.models.ensemble.meta_learner import MetaLearner
from tastegraph.models.ensemble.pair_features import PairFeatures
from tastegraph.models.ensemble.text_correction import TextCorrection
from tastegraph.models.prediction import validate_and_clip_prediction
from tastegraph.models.query_times import convert_query_times, get_query_times, truncate_to_days
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices

PREDICTION_BATCH_SIZE = 200_000

type NamedColumns = dict[str, np.ndarray]


@dataclass
class StackingRegressor(Model):
    """A weighted mean of the members, corrected from their components and from features of the pair.

    This is stacked generalization. The members' surrogates are fitted on inner folds of the training ratings.
    Non-negative least squares on their out-of-fold predictions gives the blend weights, and a `MetaLearner`
    predicts the blend's residuals from those predictions, the members' `components` and `PairFeatures`.
    If the ratings have text, a `TextCorrection` predicts the residuals that remain.
    """

    models: Sequence[Model]
    dates: bool = True  # false also sets `dates: false` in every member that has that hyperparameter
    text: bool = True  # whether to add the `TextCorrection`
    enough_ratings: PositiveCount = 400_000  # no more inner folds are fitted once this many are held out
    temporal: bool = False
    seed: int = 0

    estimated_seconds = 35.0  # the members' estimates are added to this
    model_key = "stack"

    @property
    def required_tables(self) -> tuple[str, ...]:  # type: ignore[override]
        """The business table, and the tokens if `text` is set."""
        return ("businesses", "tokens") if self.text else ("businesses",)

    def fit(self, train: Ratings) -> Self:
        """Fits the members on `train`, then the blend weights and the meta-learner on its inner folds."""
        if not self.models:
            raise InputError("A stack needs at least one method in `models`.")
        folds = select_first_folds(build_inner_folds(train, self.temporal, self.seed), self.enough_ratings)
        queries = [
            _Query(fold.test.users, fold.test.businesses, get_query_times(self, fold.test)) for fold in folds
        ]
        self.scale_ = train.scale

        def compute_pair_columns(fold: Fold, query: _Query) -> NamedColumns:
            return _compute_pair_columns(PairFeatures(fold.train, self.dates), query)

        # Pair features need no member, so spare threads compute them while the members are fitted.
        tasks: list[Any] = [
            partial(self._fit_members, train, folds, queries),
            partial(PairFeatures, train, self.dates),
            *(partial(compute_pair_columns, *item) for item in zip(folds, queries, strict=True)),
        ]
        outputs, self.pair_features_, *columns = map_parallel(call, tasks)
        stars = np.concatenate([fold.test.stars for fold in folds])
        values = np.hstack([output.values for output in outputs])
        self.weights_ = _fit_blend_weights(values, stars)
        # A label type can be too rare to appear in every fold.
        columns = [
            pair_columns | output.components for pair_columns, output in zip(columns, outputs, strict=True)
        ]
        _, available_columns = self._run_base_layer(_Query(train.users[:1], train.businesses[:1], None))
        self.feature_names_ = [
            name for name in available_columns if all(name in fold_columns for fold_columns in columns)
        ]
        blend, meta_inputs = self._build_meta_inputs(values, columns)
        del outputs, columns
        residuals = stars - blend
        self.meta_learner_ = MetaLearner(self.seed).fit(meta_inputs, residuals)
        self.text_correction_ = None
        if self.text and train.tokens is not None:
            residuals -= self.meta_learner_.predict(meta_inputs)
            with suppress(NotApplicableError):  # a fold has too little text
                self.text_correction_ = TextCorrection(self.seed).fit(train, folds, residuals)
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair is a fallback if it is one for every member."""
        result = Prediction(np.empty(len(users)), np.empty(len(users), bool))
        for rows in iter_row_slices(len(users), PREDICTION_BATCH_SIZE):
            query = _Query(users[rows], businesses[rows], None if dates is None else dates[rows])
            output, columns = self._run_base_layer(query)
            blend, features = self._build_meta_inputs(output.values, [columns])
            result.values[rows] = blend + self.meta_learner_.predict(features)
            if self.text_correction_ is not None:
                result.values[rows] += self.text_correction_.predict(users[rows], businesses[rows])
            result.fallback[rows] = output.fallback.all(axis=0)
        return result

    def _fit_members(
        self, train: Ratings, folds: Sequence[Fold], queries: Sequence[_Query]
    ) -> list[_MemberOutputs]:
        """Sets `members_`: those that apply to `train` and to all `folds`, by their index in `models`.

        Returns:
            The outputs of their surrogates for each fold's entry of `queries`.
        """
        members = dict(enumerate(self.models if self.dates else clone_recursively(self.models, dates=False)))
        (fitted_members,) = _fit_applicable(members, [train])
        surrogates = {  # a temporal study has one fold, so it is cheap enough without surrogates
            index: members[index] if self.temporal else member.get_surrogate()
            for index, member in fitted_members.items()
        }
        fold_members = _fit_applicable(surrogates, [fold.train for fold in folds])
        self.members_ = {index: fitted_members[index] for index in fold_members[0]}
        return map_parallel(
            lambda item: _predict_members(*item, self.scale_), zip(fold_members, queries, strict=True)
        )

    def _run_base_layer(self, query: _Query) -> tuple[_MemberOutputs, NamedColumns]:
        """Returns the outputs of `members_` for `query`, and the pair features with their components."""
        output = _predict_members(self.members_, query, self.scale_)
        return output, _compute_pair_columns(self.pair_features_, query) | output.components

    def _build_meta_inputs(
        self, values: FloatArray, columns: Sequence[NamedColumns]
    ) -> tuple[FloatArray, np.ndarray]:
        """Returns the blend (n,) of `values` (members, n), and the meta-learner's inputs (features, n).

        `columns` has the features of consecutive ranges of the n pairs.
        """
        blend = np.zeros(values.shape[1])
        for weight, row in zip(self.weights_, values, strict=True):
            blend += weight * row
        inputs = np.empty((1 + len(values) + len(self.feature_names_), len(blend)), np.float32)
        inputs[0], inputs[1 : 1 + len(values)] = blend, values - blend
        for name, row in zip(self.feature_names_, inputs[1 + len(values) :], strict=True):
            np.concatenate([range_columns[name] for range_columns in columns], out=row)
        return blend, inputs


class _Query(NamedTuple):
    """The arguments of `Model.predict`, for n pairs."""

    users: IndexArray
    businesses: IndexArray
    dates: DateArray | None


class _MemberOutputs(NamedTuple):
    values: FloatArray  # the clipped predictions (members, n)
    fallback: np.ndarray  # (members, n)
    components: NamedColumns


def _fit_applicable(models: Mapping[int, Model], training_sets: Sequence[Ratings]) -> list[dict[int, Model]]:
    """Returns, for each of `training_sets`, the fits of the `models` that are applicable to all of them."""

    def fit_model(item: tuple[int, int]) -> Model | NotApplicableError:
        try:
            return fit_cached(models[item[0]], training_sets[item[1]])
        except NotApplicableError as error:
            return error

    items = list(product(models, range(len(training_sets))))
    fits = dict(zip(items, map_parallel(fit_model, items), strict=True))
    reasons = {index: str(fit) for (index, _), fit in fits.items() if isinstance(fit, NotApplicableError)}
    if len(reasons) == len(models):
        raise NotApplicableError(" ".join(["No member of the stack applies.", *reasons.values()]))
    return [
        {index: cast(Model, fits[index, set_index]) for index in models if index not in reasons}
        for set_index in range(len(training_sets))
    ]


def _predict_members(
    members: Mapping[int, Model], query: _Query, scale: tuple[float, float]
) -> _MemberOutputs:
    """Returns the outputs of the fitted `members` for `query`, with the predictions clipped to `scale`."""
    predictions = []
    components: NamedColumns = {}
    for index, member in members.items():
        arguments = query._replace(dates=convert_query_times(member, query.dates))
        predictions.append(
            validate_and_clip_prediction(
                member.predict(*arguments), len(query.users), scale, type(member).__name__
            )
        )
        components |= {
            f"{index}: {key}": component for key, component in member.components(*arguments).items()
        }
    values, fallback = (np.array(rows) for rows in zip(*predictions, strict=True))
    return _MemberOutputs(values, fallback, components)


def _compute_pair_columns(features: PairFeatures, query: _Query) -> NamedColumns:
    named_features = features.transform(query.users, query.businesses, truncate_to_days(query.dates))
    return {name: values.astype(np.float32) for name, values in named_features}


def _fit_blend_weights(values: FloatArray, stars: FloatArray) -> FloatArray:
    """Returns the convex weights (members,) of `values` (members, n) that best fit `stars` (n,)."""
    errors = (values - stars).T / np.sqrt(len(stars))
    # The sum-to-one constraint is an additional row. Its residual only scales the solution.
    weights, _ = nnls(np.vstack([errors, np.ones(len(values))]), np.append(np.zeros(len(stars)), 1))
    return weights / weights.sum()
