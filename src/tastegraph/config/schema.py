"""The config schema: the type, constraints and default of each key."""

from collections.abc import Mapping
from datetime import date
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tastegraph.config.dates import parse_iso_date
from tastegraph.config.extra_columns import validate_extra_columns
from tastegraph.config.messages import convert_validation_error
from tastegraph.config_format import is_null
from tastegraph.data.readers.options import SPLIT_PARTS, InvalidRowPolicy, QuoteStyle, RowOrder
from tastegraph.errors import InputError
from tastegraph.estimators.parameter_types import Count, PositiveCount, WalkLength
from tastegraph.estimators.search_space import BUDGET_KEY, MAX_TRIAL_COUNT
from tastegraph.rankers.thresholds import resolve_poor_stars, resolve_relevant_stars


def _coerce_to_list(value: Any) -> Any:
    """Converts a scalar `value` to a one-element list, and null to an empty list."""
    return [] if is_null(value) else [value] if isinstance(value, str | int | date) else value


def _parse_selection(value: Any) -> Any:
    return None if value == "all" else _coerce_to_list(value)


def _parse_null(value: Any) -> Any:
    return None if is_null(value) else value


def _parse_nullable_section(value: Any) -> Any:
    """Converts null to an empty section, since a config merge cannot delete a section."""
    return {} if is_null(value) else value


def _validate_directory_name(name: str) -> str:
    if (
        not name
        or name[0] in "._-"
        or not all(character.isalnum() or character in " ._-+" for character in name)
    ):
        raise ValueError(
            "it should consist of letters, digits, spaces and . _ - +, and start with a letter or a digit"
        )
    return name


def _validate_scale(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] >= scale[1]:
        raise ValueError("it should be [minimum, maximum], with minimum < maximum")
    return scale


def _parse_column_name(value: Any) -> Any:
    if value is True or not isinstance(value, str | int | None):
        raise ValueError("it should be a column name, or false to disable the column")
    return None if is_null(value) else False if str(value) in ("false", "False") else str(value)


def _validate_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("it should be an encoding such as utf-8, latin-1, cp1252 or utf-16") from None
    return name


def _sort_unique(values: list[Any]) -> list[Any]:
    return sorted(set(values))


Nullable = BeforeValidator(_parse_null)
type Names = Annotated[list[str], BeforeValidator(_coerce_to_list), AfterValidator(_sort_unique)]
type MetricNames = Annotated[list[str], BeforeValidator(_coerce_to_list)]  # validated in metrics.py
type Selection = Annotated[list[str] | None, BeforeValidator(_parse_selection)]  # None is `all`
type Counts = Annotated[list[Count], BeforeValidator(_coerce_to_list), AfterValidator(_sort_unique)]
type WalkLengths = Annotated[list[WalkLength], BeforeValidator(_coerce_to_list), AfterValidator(_sort_unique)]
type Dates = Annotated[
    list[Annotated[str, BeforeValidator(parse_iso_date)]],
    BeforeValidator(_coerce_to_list),
    AfterValidator(_sort_unique),
]
type ListLength = Annotated[int, Field(ge=1, le=10_000)]
type Label = Annotated[Annotated[str, AfterValidator(_validate_directory_name)] | None, Nullable]
type ColumnNameOrFalse = Annotated[str | Literal[False] | None, BeforeValidator(_parse_column_name)]
type Entries = dict[str, Annotated[dict[str, Any] | None, Nullable]]  # validated in entries.py


class RankingOptions(TypedDict):
    """The arguments of the ranking evaluator, besides the folds."""

    length: int
    relevant_stars: float
    max_users: int | None
    seed: int
    enough_ratings: int | None
    refit: bool


class MetricOptions(TypedDict):
    """The arguments of the ranking metrics, besides the lists and the evaluator."""

    top: int
    cutoffs: list[int]
    poor_stars: float
    reference: str | None


class Section(BaseModel):
    """The base class of config sections. It rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Columns(Section):
    """The `columns` section: the source column of each field. False disables an optional column."""

    user: Annotated[str | None, Nullable] = None
    business: Annotated[str | None, Nullable] = None
    stars: ColumnNameOrFalse = None
    date: ColumnNameOrFalse = None
    split: ColumnNameOrFalse = None
    text: ColumnNameOrFalse = None


class ExtraColumns(Section):
    """The `extra_columns` section: additional columns to read for a user's model."""

    ratings: Annotated[Names, AfterValidator(partial(validate_extra_columns, "ratings"))] = []
    businesses: Annotated[Names, AfterValidator(partial(validate_extra_columns, "businesses"))] = []


class Filter(Section):
    """The `filter` section: which businesses and ratings the study keeps."""

    categories: Names = ["Restaurants"]
    cities: Names = []
    states: Names = []
    min_user_reviews: Count = 15
    min_business_reviews: Count = 20
    repeat: bool = True
    train_on: Literal["kept", "all"] = "kept"

    @property
    def threshold_options(self) -> dict[str, Any]:
        """The keys that a rolling split applies before each cutoff."""
        return self.model_dump(include={"min_user_reviews", "min_business_reviews", "repeat", "train_on"})


class Split(Section):
    """The `split` section: how ratings are partitioned into training and test sets."""

    kind: Literal["kfold", "holdout", "temporal", "rolling", "last", "given"] = "kfold"
    folds: Annotated[int, Field(ge=1, le=1000)] = 10
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    window_days: Annotated[Annotated[int, Field(ge=1, le=36_500)] | None, Nullable] = None
    dates: Annotated[Dates, Field(max_length=1000)] = []
    folds_per_job: Annotated[PositiveCount | None, Nullable] = None
    train: Annotated[str | None, Nullable] = None
    validation: Annotated[str | None, Nullable] = None
    test: Annotated[str | None, Nullable] = None

    @property
    def temporal(self) -> bool:
        """Whether each test set consists of ratings after a cutoff date."""
        return self.kind in ("temporal", "rolling")

    @property
    def fold_count(self) -> int:
        """The number of folds that `kind` produces."""
        return len(self.dates) or (self.folds if self.kind in ("kfold", "holdout", "rolling") else 1)

    @property
    def window_options(self) -> dict[str, Any] | None:
        """The arguments of `find_windows`, or None unless `kind` is "rolling"."""
        options = {"folds": self.fold_count, "window_days": self.window_days, "dates": self.dates}
        return options if self.kind == "rolling" else None

    @property
    def effective_options(self) -> dict[str, Any]:
        """The keys that determine the test sets for this `kind`."""
        keys = {"kfold": {"folds"}, "holdout": {"folds", "test_share"}, "temporal": {"test_share"}}
        return self.model_dump(include={"kind", *keys.get(self.kind, ())}) | (self.window_options or {})


class Sweeps(Section):
    """The `sweeps` section: the values of the built-in sweeps. Any other key defines a sweep."""

    model_config = ConfigDict(extra="allow")  # validated in sweeps.py

    user_clusters: Counts = list(range(0, 1001, 25))
    business_clusters: Counts = list(range(0, 1001, 25))
    walk_steps: WalkLengths = list(range(2, 21, 2))

    @property
    def value_lists(self) -> dict[str, list[int]]:
        """The values of the built-in sweeps by key, which `tune` may reference."""
        return self.model_dump(include=set(Sweeps.model_fields))


class Tuning(Section):
    """The `tuning` section: the number of trials that every search gets in each fold."""

    trials: Annotated[Annotated[int, Field(ge=1, le=MAX_TRIAL_COUNT)] | None, Nullable] = None


class Ranking(Section):
    """The `ranking` section: which rankers run, and how their lists are evaluated."""

    run: Selection = None
    top: ListLength = 10
    cutoffs: Annotated[list[ListLength], BeforeValidator(_coerce_to_list), AfterValidator(_sort_unique)] = []
    metrics: MetricNames = []
    reference: Annotated[str | None, Nullable] = None
    # `check_config` replaces None with a threshold derived from `scale`.
    relevant_stars: Annotated[float | None, Nullable] = None
    poor_stars: Annotated[float | None, Nullable] = None
    max_users: Annotated[PositiveCount | None, Nullable] = 2000
    enough_ratings: Annotated[PositiveCount | None, Nullable] = 250_000
    refit: bool = True


class Recommend(Section):
    """The `recommend` section: the ranker to save as `recommender.npz`."""

    method: Annotated[str | None, Nullable] = "blend"


class Compare(Section):
    """The `compare` section: the seeds and studies of a comparison."""

    seeds: Counts = []
    studies: dict[
        Annotated[str, AfterValidator(_validate_directory_name)],
        Annotated[dict[str, Any] | str | None, Nullable],
    ] = {}


class Config(Section):
    """The top-level config. docs/configuration.md documents each key."""

    data: Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)] = (
        "demo"
    )
    accept_yelp_terms: bool = False
    checksum: Annotated[str | None, Nullable] = None
    columns: Columns = Columns()
    extra_columns: ExtraColumns = ExtraColumns()
    column_order: Annotated[list[str] | None, Nullable] = None
    line_per_user: bool = False
    encoding: Annotated[str, AfterValidator(_validate_encoding)] = "utf-8"
    quotes: Annotated[QuoteStyle | None, Nullable] = None
    date_format: Annotated[str | None, Nullable] = None
    order: Annotated[RowOrder | None, Nullable] = None
    unrated: Annotated[float | None, Nullable] = None
    invalid_rows: InvalidRowPolicy = "error"
    scale: Annotated[tuple[float, float], AfterValidator(_validate_scale)] = (1.0, 5.0)
    cuisine_tree: Annotated[str | None, Nullable] = None
    protocol: Label = None
    study: Label = None
    overwrite: bool = False
    seed: Count = 0
    filter: Filter = Filter()
    split: Split = Split()
    run: Selection = None
    reference: Annotated[str | None, Nullable] = None
    metrics: MetricNames = []
    claims: bool = True
    tuning: Annotated[Tuning, BeforeValidator(_parse_nullable_section)] = Tuning()
    methods: Entries = {}
    sweeps: Sweeps = Sweeps()
    ranking: Ranking = Ranking()
    rankers: Entries = {}
    recommend: Recommend = Recommend()
    compare: Annotated[Compare, BeforeValidator(_parse_nullable_section)] = Compare()

    @property
    def estimator_context(self) -> dict[str, Any]:
        """Study-wide constructor arguments, for the estimators that accept them."""
        ranking_context = self.ranking.model_dump(include={"top", "relevant_stars", "poor_stars"})
        budget = {BUDGET_KEY: self.tuning.trials} if self.tuning.trials else {}
        return {"seed": self.seed, "temporal": self.split.temporal, **ranking_context, **budget}

    @property
    def ranking_options(self) -> RankingOptions:
        """The ranking evaluator's arguments. `split.kind: given` ranks every user, `rolling` every fold."""
        return {
            "length": max([self.ranking.top, *self.ranking.cutoffs]),
            "relevant_stars": cast(float, self.ranking.relevant_stars),  # resolved by `check_config`
            "max_users": None if self.split.kind == "given" else self.ranking.max_users,
            "seed": self.seed,
            "enough_ratings": None if self.split.kind == "rolling" else self.ranking.enough_ratings,
            "refit": self.ranking.refit,
        }

    def get_metric_options(self, reference: str | None) -> MetricOptions:
        """Returns the arguments of the ranking metrics, with the ranker `reference` as the baseline."""
        options = self.ranking.model_dump(include={"top", "cutoffs", "poor_stars"}) | {"reference": reference}
        return cast(MetricOptions, options)

    @property
    def reader_options(self) -> dict[str, Any]:
        """Every key that affects the parsed tables, as keyword arguments of `read_source`."""
        keys = {"columns", "column_order", "line_per_user", "encoding", "quotes", "date_format", "scale"}
        keys |= {"order", "unrated", "invalid_rows", "extra_columns"}
        files = self.split.model_dump(include=set(SPLIT_PARTS)) if self.split.kind == "given" else None
        return self.model_dump(mode="json", include=keys) | {"split": files}


def _validate_windows(split: Split) -> None:
    """Raises `InputError` unless `window_days`, `dates` and `folds` are consistent with `split.kind`."""
    if split.kind != "rolling":
        for key in filter(partial(getattr, split), ("window_days", "dates")):
            raise InputError(
                f"split.{key} applies only to a rolling split. Set `split.kind: rolling`, or set it to null.",
                overrides=[{"split.kind": "rolling"}],
            )
    elif not (split.window_days or split.dates):
        raise InputError(
            "split.kind: rolling needs split.window_days, the length of each test window, or split.dates, "
            "the cutoff dates.",
            overrides=[{"split.folds": "3", "split.window_days": "120"}],
        )
    elif split.folds not in (split.fold_count, Split().folds):  # config.yaml always supplies `folds`
        raise InputError(
            f"split.folds: {split.folds} is not allowed: split.dates has a cutoff for each fold, and its "
            f"length is {split.fold_count}. Set `split.folds: {split.fold_count}`.",
            overrides=[{"split.folds": str(split.fold_count)}],
        )
    for earlier, later in pairwise(map(date.fromisoformat, split.dates)):
        if (gap_days := (later - earlier).days) < (split.window_days or 0):
            raise InputError(
                f"split.window_days: {split.window_days} would make the windows at {earlier} and {later} "
                f"overlap. Lower it to {gap_days}, or set it to null to end each window at the next cutoff.",
                overrides=[{"split.window_days": "null"}],
            )


def check_config(raw_config: Mapping[str, Any]) -> Config:
    """Returns `raw_config` as a `Config` with the rating thresholds resolved, or raises `InputError`."""
    try:
        config = Config.model_validate(raw_config)
    except ValidationError as error:
        raise convert_validation_error(error, Config) from None
    if config.split.kind == "kfold" and config.split.folds < 2:
        raise InputError("split.folds: 1 is not allowed: kfold needs 2 or more. For one split, use holdout.")
    # config.yaml always supplies `folds`, so its default value is not a request for multiple folds.
    if config.split.kind in ("temporal", "last") and config.split.folds not in (1, Split().folds):
        raise InputError(
            f"split.folds: {config.split.folds} is not allowed: `split.kind: {config.split.kind}` has "
            "one fold. For several, use kfold, holdout or rolling. Otherwise set `split.folds: 1`.",
            overrides=[{"split.folds": "1"}],
        )
    _validate_windows(config.split)
    for part in SPLIT_PARTS:
        if getattr(config.split, part) and config.split.kind != "given":
            raise InputError(
                f"split.{part} applies only to a predefined split. Also set `split.kind: given`.",
                overrides=[{"split.kind": "given"}],
            )
    if not config.ranking.refit and config.split.kind not in ("last", "given"):
        raise InputError(
            f"ranking.refit: false needs a validation set, and `split.kind: {config.split.kind}` defines "
            "none. Use last, or given with a validation file.",
            overrides=[{"ranking.refit": "true"}],
        )
    config.ranking.relevant_stars = resolve_relevant_stars(config.ranking.relevant_stars, config.scale)
    config.ranking.poor_stars = resolve_poor_stars(config.ranking.poor_stars, config.scale)
    return config
