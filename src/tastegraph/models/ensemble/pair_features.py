"""Features of (user, business, date) queries for the meta-learner, computed from the training ratings.

They are valid only for pairs that are not in the training set.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import fit_cached
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.side_information import FeatureMatrix, build_business_labels, get_coordinates
from tastegraph.models.timeline import Timeline, build_timelines
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray

type NamedFeatures = Iterator[tuple[str, np.ndarray]]
PRIOR_RATINGS = 3.0  # a mean is shrunk as if it had this many more ratings at the global mean
RATING_BINS = 5  # equal-width bins of the rating scale
STATISTICS_BY_LABEL_TYPE = {
    "category": (
        "bias",
        "count",
        "residual variance",
        "neighbor count",
        "covariance with count",
        "fraction in bin 5",
    ),
    "chain": ("bias", "residual variance", "covariance with count"),
}
MISSING_LOG_GAP = 10.0  # the log gap in days where there is no rating; longer than any real gap


class NodeSet(NamedTuple):
    """One side of the bipartite rating graph: the users or the businesses."""

    indices: np.ndarray  # the node of each training rating, as intp, which NumPy indexes without a copy
    counts: np.ndarray
    biases: FloatArray

    def compute_mean_deviation(self, values: FloatArray, prior_count: float = PRIOR_RATINGS) -> FloatArray:
        """Returns each node's mean of the centered `values` (n_ratings,), shrunk by `prior_count`."""
        sums = np.bincount(self.indices, values, len(self.counts))
        return (sums - values.mean() * self.counts) / (self.counts + prior_count)


class PairFeatures:
    """Precomputes user and business statistics of `train`. `dates` enables the temporal features."""

    def __init__(self, train: Ratings, dates: bool = True) -> None:
        baseline = fit_cached(BiasModel(user_penalty=PRIOR_RATINGS, business_penalty=PRIOR_RATINGS), train)
        residuals = train.stars - baseline.predict(train.users, train.businesses).values
        users = NodeSet(train.users.astype(np.intp), train.user_counts, baseline.user_biases_)
        businesses = NodeSet(
            train.businesses.astype(np.intp), train.business_counts, baseline.business_biases_
        )
        self.statistics = {
            "user": dict(_compute_node_statistics(train, residuals, users, businesses)),
            "business": dict(_compute_node_statistics(train, residuals, businesses, users)),
        }
        self.timelines = build_timelines(train) if dates else {}
        self.cumulative_residuals = {
            side: np.append(0, np.cumsum(residuals[timeline.order]))
            for side, timeline in self.timelines.items()
        }

        self.labels = build_business_labels(train)
        indptr, indices, weights = train.to_user_csr(np.repeat(1 / (users.counts + 1), users.counts))
        interactions = sparse.csr_array((weights, indices, indptr), (train.n_users, train.n_businesses))
        self.label_profiles = {
            label_type: (interactions @ matrix).sorted_indices() for label_type, matrix in self.labels.items()
        }
        self.statistics["business"] |= dict(
            _compute_label_statistics(self.labels, self.statistics["business"])
        )
        self.coordinates = get_coordinates(train)
        has_coordinates = np.isfinite(self.coordinates.sum(axis=1))
        totals = interactions @ np.column_stack(
            [np.where(has_coordinates[:, None], self.coordinates, 0), has_coordinates]
        )
        self.user_centroids = totals[:, :2] / np.where(totals[:, 2:] > 0, totals[:, 2:], np.nan)

    def transform(self, users: IndexArray, businesses: IndexArray, dates: DateArray | None) -> NamedFeatures:
        """Yields the name and the values (n,) of each feature.

        Args:
            users: User indices (n,).
            businesses: Business indices (n,).
            dates: The date of each pair (n,). None means the day after the last training rating.
        """
        nodes = {"user": users.astype(np.intp), "business": businesses.astype(np.intp)}
        for side, opposite_side in (("user", "business"), ("business", "user")):
            node_statistics = self.statistics[side]
            for name, values in node_statistics.items():
                yield f"{side} {name}", values[nodes[side]]
            for name in ("count", "bias"):
                neighbor_deviation = (
                    self.statistics[opposite_side][name][nodes[opposite_side]]
                    - node_statistics[f"neighbor {name}"][nodes[side]]
                )
                yield (
                    f"{side} {name} interaction",
                    node_statistics[f"covariance with {name}"][nodes[side]] * neighbor_deviation,
                )
        for side, timeline in self.timelines.items():
            dates = timeline.fill_missing_dates(dates, len(users))
            for name, values in _compute_temporal_features(
                timeline, self.cumulative_residuals[side], nodes[side], dates
            ):
                yield f"{side} {name}", values
        if dates is not None and self.timelines:
            yield "age", self.timelines["user"].last_day - dates.astype(np.int64)
        for label_type, matrix in self.labels.items():
            yield (
                f"{label_type} overlap",
                _compute_label_overlap(self.label_profiles[label_type], users, matrix[businesses]),
            )
        distance = np.hypot(*(self.user_centroids[users] - self.coordinates[businesses]).T)
        yield "distance", np.nan_to_num(np.log1p(100 * distance))  # 0.01 degrees is about 1 km


def _compute_node_statistics(
    train: Ratings, residuals: FloatArray, nodes: NodeSet, neighbors: NodeSet
) -> NamedFeatures:
    """Yields statistics (n_nodes,) of `nodes`, from the bias model's `residuals` (n_ratings,).

    `neighbors` is the opposite side of the rating graph.
    """
    yield "count", np.log1p(nodes.counts)
    yield "bias", nodes.biases
    yield "residual variance", nodes.compute_mean_deviation(residuals**2)
    low, high = train.scale
    bins = ((train.stars - low) / (high - low) * RATING_BINS).astype(int).clip(0, RATING_BINS - 1)
    histograms = np.bincount(bins * len(nodes.counts) + nodes.indices, None, RATING_BINS * len(nodes.counts))
    for bin_index, counts in enumerate(histograms.reshape(RATING_BINS, -1)):
        deviations = counts - counts.sum() / len(train) * nodes.counts
        yield f"fraction in bin {bin_index + 1}", deviations / (nodes.counts + PRIOR_RATINGS)
    # Nodes with few ratings rate differently from those with many, so each group weights one mean.
    inverse_counts = 1 / np.maximum(neighbors.counts, 1)
    for name, neighbor_weights in (
        ("low-degree neighbors", inverse_counts),
        ("high-degree neighbors", 1 - np.sqrt(inverse_counts)),
    ):
        weights = neighbor_weights[neighbors.indices]
        weight_sums = np.bincount(nodes.indices, weights, len(nodes.counts))
        totals = np.bincount(nodes.indices, weights * (train.stars - train.mean), len(nodes.counts))
        yield f"mean among {name}", totals / (weight_sums + PRIOR_RATINGS)
    for name, node_values, neighbor_values in (
        ("count", np.log1p(nodes.counts), np.log1p(neighbors.counts)),
        ("bias", nodes.biases, neighbors.biases),
    ):
        rating_values = neighbor_values[neighbors.indices]
        neighbor_means = nodes.compute_mean_deviation(rating_values, 1) + rating_values.mean()
        yield f"neighbor {name}", neighbor_means
        yield (
            f"two-hop {name}",
            nodes.compute_mean_deviation(
                neighbors.compute_mean_deviation(node_values[nodes.indices], 1)[neighbors.indices], 1
            ),
        )
        yield (
            f"covariance with {name}",
            nodes.compute_mean_deviation(
                residuals * (rating_values - neighbor_means[nodes.indices]), 3 * PRIOR_RATINGS
            ),
        )


def _compute_label_statistics(
    labels: dict[str, FeatureMatrix], statistics: dict[str, np.ndarray]
) -> NamedFeatures:
    """Yields means of `statistics` over the businesses with the same `labels`, as priors."""
    is_rated = statistics["count"] > 0
    for label_type, matrix in labels.items():
        business_counts = matrix.T @ is_rated
        yield f"{label_type} size", np.log1p(matrix @ business_counts)
        row_sums = np.maximum(matrix.sum(axis=1), 1)
        for name in STATISTICS_BY_LABEL_TYPE.get(label_type, ("bias",)):
            deviations = is_rated * (statistics[name] - statistics[name][is_rated].mean())
            yield (
                f"{label_type} {name}",
                matrix @ (matrix.T @ deviations / (business_counts + PRIOR_RATINGS)) / row_sums,
            )


def _compute_temporal_features(
    timeline: Timeline, cumulative_residuals: FloatArray, nodes: np.ndarray, dates: DateArray
) -> NamedFeatures:
    """Yields rating counts, gaps in days and mean residuals around each query in `nodes` and `dates` (n,).

    `cumulative_residuals` (n_ratings + 1,) holds the prefix sums of the residuals in `timeline` order.
    """
    start, day_start, day_end, end = timeline.find_ranges(nodes, dates)
    days = dates.astype(np.int64)

    def compute_log_gap(index: np.ndarray, exists: np.ndarray, default: float) -> FloatArray:
        gap = days - timeline.days.take(index, mode="clip")
        return np.where(exists, np.log1p(np.abs(gap)), default)

    def compute_mean_residual(first: np.ndarray, stop: np.ndarray) -> FloatArray:
        return (cumulative_residuals[stop] - cumulative_residuals[first]) / (stop - first + PRIOR_RATINGS)

    has_earlier, has_later = day_start > start, day_end < end
    yield "earlier ratings", np.log1p(day_start - start)
    yield "ratings that day", np.log1p(day_end - day_start)
    yield "later ratings", np.log1p(end - day_end)
    yield "days since the first", compute_log_gap(start, has_earlier, 0)
    yield "days since the previous", compute_log_gap(day_start - 1, has_earlier, MISSING_LOG_GAP)
    yield "days until the next", compute_log_gap(day_end, has_later, MISSING_LOG_GAP)
    yield "days until the last", compute_log_gap(end - 1, has_later, 0)
    yield "residual that day", compute_mean_residual(day_start, day_end)
    for count in (1, 5):
        yield (
            f"residual of the previous {count}",
            compute_mean_residual(np.maximum(day_start - count, start), day_start),
        )
        yield (
            f"residual of the next {count}",
            compute_mean_residual(day_end, np.minimum(day_end + count, end)),
        )


def _compute_label_overlap(
    label_profiles: FeatureMatrix, users: IndexArray, labels: FeatureMatrix
) -> np.ndarray:
    """Returns, for each pair, the fraction (n,) of the user's ratings that have the business's labels.

    `label_profiles` (n_users, labels) has a row for each user, and `labels` (n, labels) one for each pair.
    """
    entries = labels.tocoo()
    fractions = label_profiles[users[entries.row], entries.col] if entries.nnz else np.zeros(0)
    return np.bincount(entries.row, fractions * entries.data, len(users))
