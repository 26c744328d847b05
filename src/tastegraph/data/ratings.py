"""The `Ratings` container, which models and rankers are fitted on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tastegraph.data.readers.options import EXTRA_PREFIX
from tastegraph.errors import InputError
from tastegraph.numerics.arrays import BoolArray, Csr, DateArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import compute_once

if TYPE_CHECKING:
    import pyarrow as pa

    from tastegraph.data.text.tokens import ReviewTokens

# The public names of the array types, for the annotations of a user's model.
type Codes = IndexArray
type Floats = FloatArray
type Dates = DateArray

_PER_RATING_FIELDS = (
    "users",
    "businesses",
    "stars",
    "dates",
    "timestamps",
    "positions",
    "evaluation_mask",
    "validation_mask",
    "tokens",
    "texts",
)


@dataclass(frozen=True, eq=False)
class Ratings:
    """A sparse rating matrix in coordinate format, sorted by user and then by business.

    A training set keeps the codes of the whole study, so some codes have no rating in it. Those are the
    cold-start users and businesses, and a model's results must not depend on their number.

    Attributes:
        users: The user code of each rating: an index into `user_ids`. Shape (n_ratings,).
        businesses: The business code of each rating: an index into `business_ids`. Shape (n_ratings,).
        stars: The rating values, shape (n_ratings,).
        user_ids: The sorted user ids, shape (n_users,).
        business_ids: The sorted business ids, shape (n_businesses,).
        dates: The day of each rating, shape (n_ratings,), or None.
        scale: The minimum and maximum stars.
        records: The business attributes, where row i describes business code i, or None.
        has_stars: False for implicit feedback, where all `stars` are the maximum of `scale`.
        evaluation_mask: The ratings in the population that is evaluated, shape (n_ratings,); None means all.
        validation_mask: The validation set that the dataset defines, shape (n_ratings,), or None.
        leave_last: Whether the test set is each user's next rating. With the two masks, this makes
            `validation_sets.build_inner_folds` follow the test protocol.
        positions: With `order: file`, a key that increases with time within each user, shape (n_ratings,).
        timestamps: The time of each rating as datetime64[ms], shape (n_ratings,), or None if `dates` is None.
            Unlike `dates`, it orders the ratings within a day.
        extra_columns: The columns of `extra_columns.ratings` with a row per rating, or None; see
            `get_rating_column`. A test set has none.
        tokens: The tokenized review of each rating, or None. Only a training set has them, and only if an
            estimator lists "tokens" in `required_tables`.
        texts: The review text of each rating, "" if missing, shape (n_ratings,); likewise for "texts".
        cache: The results of `get_or_compute`. A copy made by `take` or `replace` starts with none.
    """

    users: IndexArray
    businesses: IndexArray
    stars: FloatArray
    user_ids: NDArray[Any]
    business_ids: NDArray[Any]
    dates: DateArray | None = None
    scale: tuple[float, float] = (1.0, 5.0)
    records: pa.Table | None = None
    has_stars: bool = True
    evaluation_mask: BoolArray | None = None
    validation_mask: BoolArray | None = None
    leave_last: bool = False
    positions: NDArray[np.int64] | None = None
    timestamps: DateArray | None = None
    extra_columns: pa.Table | None = None
    tokens: ReviewTokens | None = None
    texts: NDArray[Any] | None = None
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.stars)

    @property
    def n_users(self) -> int:
        """The number of user codes, including those without a rating."""
        return len(self.user_ids)

    @property
    def n_businesses(self) -> int:
        """The number of business codes, including those without a rating."""
        return len(self.business_ids)

    @cached_property
    def mean(self) -> float:
        """The global mean of `stars`."""
        return float(self.stars.mean())

    @cached_property
    def user_counts(self) -> NDArray[np.int64]:
        """The rating count of each user, shape (n_users,)."""
        return np.bincount(self.users, minlength=self.n_users)

    @cached_property
    def business_counts(self) -> NDArray[np.int64]:
        """The rating count of each business, shape (n_businesses,)."""
        return np.bincount(self.businesses, minlength=self.n_businesses)

    @cached_property
    def user_sums(self) -> FloatArray:
        """The sum of each user's stars, shape (n_users,)."""
        return np.bincount(self.users, self.stars, self.n_users).astype(float, copy=False)

    @cached_property
    def business_sums(self) -> FloatArray:
        """The sum of each business's stars, shape (n_businesses,)."""
        return np.bincount(self.businesses, self.stars, self.n_businesses).astype(float, copy=False)

    @cached_property
    def user_means(self) -> FloatArray:
        """The mean stars of each user, or the global mean without ratings. Shape (n_users,)."""
        return self._compute_means(self.user_sums, self.user_counts)

    @cached_property
    def business_means(self) -> FloatArray:
        """The mean stars of each business, or the global mean without ratings. Shape (n_businesses,)."""
        return self._compute_means(self.business_sums, self.business_counts)

    @cached_property
    def weights(self) -> FloatArray:
        """The stars as positive edge weights. A `scale` whose minimum is 0 or less is mapped to [1, 5]."""
        low, high = self.scale
        return self.stars if low > 0 else 1 + 4 * (self.stars - low) / (high - low)

    @cached_property
    def candidate_mask(self) -> BoolArray:
        """The businesses that may be ranked: those rated within `evaluation_mask`. Shape (n_businesses,)."""
        evaluated_businesses = (
            self.businesses if self.evaluation_mask is None else self.businesses[self.evaluation_mask]
        )
        return np.bincount(evaluated_businesses, minlength=self.n_businesses) > 0

    @property
    def sequence_keys(self) -> NDArray[Any] | None:
        """The finest key that orders each user's ratings in time: `positions`, `timestamps` or `dates`."""
        keys = (self.positions, self.timestamps, self.dates)
        return next((key for key in keys if key is not None), None)

    @cached_property
    def business_order(self) -> NDArray[np.intp]:
        """The row indices that sort the ratings by business and then by user, shape (n_ratings,)."""
        return radix_argsort(self.businesses, self.n_businesses)

    def to_user_csr(self, values: FloatArray | None = None) -> Csr:
        """Returns the (n_users, n_businesses) matrix of `values`, one per rating; by default of `stars`."""
        return Csr(
            counts_to_indptr(self.user_counts), self.businesses, self.stars if values is None else values
        )

    def to_business_csr(self, values: FloatArray | None = None) -> Csr:
        """Returns the (n_businesses, n_users) matrix of `values`, one per rating; by default of `stars`."""
        order = self.business_order
        values = self.stars if values is None else values
        return Csr(counts_to_indptr(self.business_counts), self.users[order], values[order])

    def take(self, rows: NDArray[Any]) -> Ratings:
        """Returns the ratings at `rows`, a boolean mask or ascending row indices, with the same codes."""
        extra_columns = self.extra_columns
        if np.shape(rows) == (len(self),) and np.asarray(rows).dtype == bool:
            rows = np.flatnonzero(rows)  # converted once, since indexing by a mask is slower
        return replace(
            self,
            extra_columns=None if extra_columns is None else extra_columns.take(np.arange(len(self))[rows]),
            **{
                name: array[rows] for name in _PER_RATING_FIELDS if (array := getattr(self, name)) is not None
            },
        )

    def take_test(self, rows: NDArray[Any]) -> Ratings:
        """Returns `take(rows)` without the columns that could reveal a held-out rating."""
        return replace(self, extra_columns=None, tokens=None, texts=None).take(rows)

    def get_rating_column(self, name: str) -> NDArray[Any]:
        """Returns the column `name` of `extra_columns.ratings`, shape (n_ratings,)."""
        return _get_extra_column(self.extra_columns, name, "ratings", "rating_columns")

    def get_business_column(self, name: str) -> NDArray[Any]:
        """Returns the column `name` of `extra_columns.businesses`, shape (n_businesses,)."""
        return _get_extra_column(self.records, name, "businesses", "business_columns")

    def get_business_attribute(self, name: str) -> list[Any]:
        """Returns the column `name` of `records`, or `n_businesses` times None if there is no such column."""
        if self.records is None or name not in self.records.column_names:
            return [None] * self.n_businesses
        return self.records[name].to_pylist()

    @cached_property
    def transposed(self) -> Ratings:
        """The same ratings with users and businesses exchanged, in `business_order`."""
        reordered = self.take(self.business_order)
        return Ratings(
            reordered.businesses,
            reordered.users,
            reordered.stars,
            self.business_ids,
            self.user_ids,
            reordered.dates,
            self.scale,
            timestamps=reordered.timestamps,
        )

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Returns the value cached under `key`, and calls `compute` on a miss. All models share the cache."""
        return compute_once(self.cache, key, compute)

    def _compute_means(self, sums: FloatArray, counts: NDArray[np.int64]) -> FloatArray:
        return np.divide(sums, counts, out=np.full(len(sums), self.mean), where=counts > 0)


def _get_extra_column(table: pa.Table | None, name: str, config_key: str, table_name: str) -> NDArray[Any]:
    """Returns a copy of the extra column `name` of `table`. Missing values are NaN, or None in text."""
    names = [] if table is None else table.column_names
    if table is None or EXTRA_PREFIX + name not in names:
        available = [column.removeprefix(EXTRA_PREFIX) for column in names if column.startswith(EXTRA_PREFIX)]
        raise InputError(
            f"The {config_key} have no extra column {name!r}. Available: {', '.join(available) or 'none'}. "
            f"Add it to extra_columns.{config_key}, and add {table_name!r} to the class's `required_tables`."
        )
    return table[EXTRA_PREFIX + name].to_numpy().copy()


def counts_to_indptr(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns the CSR row offsets, shape (n_rows + 1,), for `counts` entries per row, shape (n_rows,)."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


def radix_argsort(codes: NDArray[Any], upper_bound: int) -> NDArray[np.intp]:
    """Returns the stable argsort of `codes`, which lie in [0, `upper_bound`).

    This is a radix sort on 16-bit digits, which numpy sorts in linear time.
    """
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    if upper_bound > 1 << 16:
        order = order[np.argsort((codes[order] >> 16).astype(np.uint16), kind="stable")]
    return order
