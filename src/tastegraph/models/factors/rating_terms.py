"""Linear terms of a rating's context: user-label interactions, day effects and temporal drift."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tastegraph.data.ratings import Ratings, counts_to_indptr, radix_argsort
from tastegraph.models.factors.crossed_columns import CrossedColumns, DesignMatrix, NodeGroups
from tastegraph.models.side_information import FeatureMatrix, build_business_labels, build_spline_basis
from tastegraph.models.timeline import build_timelines
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel

INTERACTION_LABEL_TYPES = ("category", "style", "price", "chain")
DAYS_PER_MONTH, DAYS_PER_YEAR = 30, 365


class _Term(NamedTuple):
    node_type: str  # "user", "business", or "global" if all pairs share the columns
    row_type: str  # what selects a pair's row of the basis; a key of the result of `_encode_pairs`
    columns: CrossedColumns


class RatingTerms:
    """Builds a sparse design matrix for each term, with the columns that occur in the training ratings.

    Args:
        train: The training ratings.
        dates: Whether to include the temporal terms.
    """

    def __init__(self, train: Ratings, dates: bool) -> None:
        self.node_counts = {"global": 1, "user": train.n_users, "business": train.n_businesses}
        self.timelines = build_timelines(train) if dates else {}
        self.terms: dict[str, _Term] = {}
        self._add_term("mean", "global", "global", build_spline_basis(np.zeros(1)))
        for label_type, matrix in build_business_labels(train).items():
            if label_type in INTERACTION_LABEL_TYPES:
                self._add_term(f"user x {label_type}", "user", "business", matrix)
        if self.timelines:
            self._add_temporal_terms()

    def fit_transform(self, train: Ratings) -> dict[str, DesignMatrix]:
        """Sets the columns from `train`, and returns its design matrix (n_ratings, columns) for each term."""
        earlier_counts = {side: timeline.count_earlier_ratings() for side, timeline in self.timelines.items()}
        groups, rows = self._encode_pairs(train.users, train.businesses, train.dates, earlier_counts)
        matrices = map_parallel(
            lambda term: term.columns.fit_transform(groups[term.node_type], rows[term.row_type]),
            self.terms.values(),
        )
        return dict(zip(self.terms, matrices, strict=True))

    def compute_effects(
        self,
        weights: dict[str, np.ndarray],
        users: IndexArray,
        businesses: IndexArray,
        dates: DateArray | None,
    ) -> dict[str, FloatArray]:
        """Computes each term's contribution to n pairs.

        Args:
            weights: The weight of each column, by term.
            users: User indices (n,).
            businesses: Business indices (n,).
            dates: The date of each pair (n,). None means the day after the last training rating.

        Returns:
            An array (n,) for each term. A column that is absent from the training ratings contributes 0.
        """
        earlier_counts = {}
        for side, timeline in self.timelines.items():
            dates = timeline.fill_missing_dates(dates, len(users))
            ranges = timeline.find_ranges(users if side == "user" else businesses, dates)
            earlier_counts[side] = ranges.day_start - ranges.start
        groups, rows = self._encode_pairs(users, businesses, dates, earlier_counts)
        return {
            name: term.columns.compute_effects(weights[name], groups[term.node_type], rows[term.row_type])
            for name, term in self.terms.items()
        }

    def _add_term(self, name: str, node_type: str, row_type: str, basis: FeatureMatrix) -> None:
        self.terms[name] = _Term(node_type, row_type, CrossedColumns(basis))

    def _add_temporal_terms(self) -> None:
        first_day, last_day = self.timelines["user"].first_day, self.timelines["user"].last_day
        # Outside the training days, the yearly splines are constant, and the monthly effects decay to 0.
        self.day_range = first_day - 2 * DAYS_PER_MONTH, last_day + DAYS_PER_MONTH
        days = np.arange(self.day_range[0], self.day_range[1] + 1)
        age = last_day - days.clip(first_day, last_day)
        self._add_term("year", "global", "day", build_spline_basis(age / DAYS_PER_YEAR))
        day_bases = {
            "day": sparse.eye_array(len(days), format="csr"),
            "month": build_spline_basis((days[-1] - days) / DAYS_PER_MONTH),
            "years": build_spline_basis(age / (2 * DAYS_PER_YEAR)),
        }
        for side, timeline in self.timelines.items():
            count_basis = build_spline_basis(np.log1p(np.arange(np.diff(timeline.indptr).max() + 1)))
            self._add_term(f"{side}'s earlier ratings", "global", f"{side} count", count_basis)
            for name, basis in day_bases.items():
                self._add_term(f"{side} x {name}", side, "day", basis)

    def _encode_pairs(
        self,
        users: IndexArray,
        businesses: IndexArray,
        dates: DateArray | None,
        earlier_counts: Mapping[str, np.ndarray],
    ) -> tuple[dict[str, NodeGroups], dict[str, np.ndarray]]:
        """Returns the groups of n pairs by node type, and their basis rows (n,) by row type.

        `earlier_counts` has, for each side, the number (n,) of the node's training ratings on earlier days.
        """
        rows = {"global": np.zeros_like(users), "user": users, "business": businesses}
        groups = {
            node_type: NodeGroups(
                counts_to_indptr(np.bincount(rows[node_type], minlength=node_count)),
                radix_argsort(rows[node_type], node_count).astype(np.uint32),
            )
            for node_type, node_count in self.node_counts.items()
        }
        if dates is not None and self.timelines:
            rows["day"] = dates.astype(np.int64).clip(*self.day_range) - self.day_range[0]
        rows |= {f"{side} count": counts for side, counts in earlier_counts.items()}
        return groups, {row_type: indices.astype(np.uint32) for row_type, indices in rows.items()}
