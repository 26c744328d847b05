"""Content-based ranking by the cosine similarity of the businesses' categories."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.parameter_types import UnitInterval
from tastegraph.numerics.multi_hot import encode_multi_hot
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import replace_values

MAX_CATEGORY_FREQUENCY = 0.9  # fraction of businesses; a more frequent category is uninformative


@dataclass(kw_only=True)
class CategorySimilarity(DiffusionRanker):
    """The user's fraction of the ratings of similar businesses, by the cosine of their categories.

    The score of business b is sum_i w(i) k(i, b) / sum_j n(j) k(j, b), where i ranges over the user's
    ratings, w is their weight, n counts ratings, and k is the cosine of multi-hot category vectors.

    Attributes:
        graded: Whether to weight each rating by `compute_preference`.
        decay: The factor on a rating's weight for each later rating of the user, or None to ignore the order.
    """

    graded: bool = True
    decay: UnitInterval | None = None

    required_tables = ("businesses",)
    link_type = "category"
    model_key = "same_kind"

    def _fit(self, train: Ratings) -> None:
        category_matrix = build_category_matrix(get_informative_categories(train))
        category_counts = np.diff(category_matrix.indptr)
        category_matrix = replace_values(category_matrix, np.repeat(category_counts, category_counts) ** -0.5)
        normalizers = category_matrix @ (category_matrix.T @ train.business_counts)
        self.set_operators(train, category_matrix, category_matrix.T * compute_reciprocal(normalizers))


def build_category_matrix(categories: Sequence[Collection[str]]) -> csr_array:
    """Encodes each business's `categories` as a multi-hot matrix of shape (n_businesses, n_categories)."""
    if not any(categories):
        raise NotApplicableError("it needs the businesses' categories, and the data has none that differ")
    return encode_multi_hot(categories)


def get_informative_categories(train: Ratings) -> list[list[str]]:
    """Returns the categories of each business in `train`, in ascending order of frequency.

    Categories above `MAX_CATEGORY_FREQUENCY`, such as Restaurants, are omitted.
    """
    categories = [set(names or ()) for names in train.get_business_attribute("categories")]
    counts = Counter(name for names in categories for name in names)
    common_categories = {
        name for name, count in counts.items() if count > MAX_CATEGORY_FREQUENCY * len(categories)
    }
    return [sorted(names - common_categories, key=lambda name: (counts[name], name)) for names in categories]
