"""Metrics of what top-k lists contain, regardless of the test ratings. See docs/metrics.md.

`businesses` is a matrix of business codes of shape (lists, k), padded with -1, and `train` is the training
set of the lists' fold. A per-list metric is NaN for an empty list.
"""

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings, counts_to_indptr
from tastegraph.errors import InputError
from tastegraph.metrics.significance import Estimate
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.multi_hot import encode_multi_hot

TAIL_FRACTION = 0.8  # of the catalog


def find_tail(train: Ratings) -> BoolArray:
    """Returns whether each business is in the tail, shape (businesses,). The others are the head.

    The tail is the `TAIL_FRACTION` of the catalog with the fewest training ratings, with ties in id order,
    and every business outside the catalog.
    """
    catalog = np.flatnonzero(train.candidate_mask)
    by_popularity = catalog[np.argsort(train.business_counts[catalog], kind="stable")]
    is_tail = np.ones(train.n_businesses, bool)
    is_tail[by_popularity[max(int(len(catalog) * TAIL_FRACTION), 1) :]] = False
    return is_tail


def compute_novelty(businesses: IndexArray, train: Ratings) -> FloatArray:
    """Returns each list's mean self-information in bits. A business without ratings counts as having one."""
    user_fractions = np.maximum(train.business_counts, 1) / np.count_nonzero(train.user_counts)
    return _average_over_lists(-np.log2(user_fractions), businesses)


def compute_average_popularity(businesses: IndexArray, train: Ratings) -> FloatArray:
    """Returns each list's mean number of training ratings per business."""
    return _average_over_lists(train.business_counts, businesses)


def compute_tail_fraction(businesses: IndexArray, train: Ratings) -> FloatArray:
    """Returns the fraction of each list that is in the tail; see `find_tail`."""
    return _average_over_lists(find_tail(train), businesses)


def compute_diversity(businesses: IndexArray, train: Ratings) -> FloatArray:
    """Returns each list's mean pairwise cosine distance between category vectors; 0 for one business.

    The sum of the pairwise similarities follows from the norm of the vector sum, so time is linear in k.
    """
    vectors = train.get_or_compute("unit category vectors", lambda: _build_category_vectors(train))
    is_listed = businesses >= 0
    lengths = is_listed.sum(axis=1)
    membership = csr_array(
        (np.ones(lengths.sum()), businesses[is_listed], counts_to_indptr(lengths)),
        (len(businesses), train.n_businesses),
    )
    similarity_sums = (membership @ vectors).power(2).sum(axis=1) - membership @ vectors.power(2).sum(axis=1)
    distances = 1 - similarity_sums / np.maximum(lengths * (lengths - 1), 1)
    return np.select([lengths > 1, lengths == 1], [distances.clip(0, 1), 0], np.nan)


def estimate_coverage(businesses: IndexArray, catalog_size: int) -> Estimate:
    """Estimates the fraction of the `catalog_size` businesses that are in any list.

    The influence values are jackknife estimates: removing a list removes the businesses unique to it.
    """
    is_listed = businesses >= 0
    occurrence_counts = np.bincount(businesses[is_listed], minlength=1)
    unique_counts = ((occurrence_counts[businesses] == 1) & is_listed).sum(axis=1)
    return Estimate(
        np.count_nonzero(occurrence_counts) / catalog_size,
        (unique_counts - unique_counts.mean()) / catalog_size,
    )


def estimate_gini(businesses: IndexArray, train: Ratings) -> Estimate:
    """Estimates the Gini index of the number of lists per catalog business, including the unlisted ones.

    The influence values approximate the jackknife: removing a list decrements its businesses' counts.
    """
    is_listed = businesses >= 0
    counts = np.bincount(businesses[is_listed], minlength=train.n_businesses)
    sorted_counts = np.sort(counts[train.candidate_mask | (counts > 0)])
    size, total = len(sorted_counts), int(sorted_counts.sum())
    if not total:
        return Estimate(np.nan, np.zeros(len(businesses)))
    gini = int(((2 * np.arange(size) + 1 - size) * sorted_counts).sum()) / (size * total)
    gradient = ((2 * np.searchsorted(sorted_counts, counts) + 1 - size) / size - gini) / total
    influence = (gradient[businesses] * is_listed).sum(axis=1)
    return Estimate(gini, influence - influence.mean())


def _average_over_lists(values: np.ndarray, businesses: IndexArray) -> FloatArray:
    is_listed = businesses >= 0
    totals, lengths = (values[businesses] * is_listed).sum(axis=1), is_listed.sum(axis=1)
    return np.divide(totals, lengths, out=np.full(len(businesses), np.nan), where=lengths > 0)


def _build_category_vectors(train: Ratings) -> csr_array:
    """Returns multi-hot rows of unit norm, shape (businesses, categories); zero without categories."""
    categories = [names or () for names in train.get_business_attribute("categories")]
    if not any(categories):
        raise InputError(
            "ranking.metrics: diversity requires the businesses' categories, and the data has none. "
            "Remove it from the list."
        )
    vectors = encode_multi_hot(categories)
    category_counts = np.diff(vectors.indptr)
    vectors.data /= np.sqrt(np.repeat(category_counts, category_counts))
    return vectors
