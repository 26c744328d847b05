"""Item-based k-nearest neighbors (Sarwar et al.) on the binary interaction matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Positive, PositiveCount
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import Histories
from tastegraph.rankers.products import select_dtype


@dataclass(kw_only=True)
class ItemKNN(DiffusionRanker):
    """Lists the businesses that share the most raters with those that the user has rated.

    The score of a business is the sum of its similarities to those of its neighbors that the user rated.

    Attributes:
        neighbours: The number of nearest neighbors of each business.
        similarity: The similarity measure between columns of the interaction matrix.
        power: The exponent applied to each similarity.
        normalise: If true, the score is the business's column mean, plus the similarity-weighted mean over
            its neighbors of the user's interaction (0 or 1) minus that neighbor's column mean.
    """

    neighbours: PositiveCount = 150
    similarity: Literal["cosine", "pearson"] = "cosine"
    power: Positive = 1.0
    normalise: bool = False

    required_tables = ()
    estimated_seconds = 1.0
    model_key = "item_knn"

    def _fit(self, train: Ratings) -> None:
        similarities = _build_similarity_matrix(train, self.neighbours, self.similarity == "pearson")
        similarities.data **= self.power
        self.biases_ = None
        if self.normalise:
            similarities.sort_indices()
            similarities = similarities * compute_reciprocal(similarities.sum(axis=1))[:, None]
            means = train.business_counts / train.n_users
            self.biases_ = (means - similarities @ means).astype(similarities.dtype)
        self.set_operators(train, similarities.T)

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the similarity sums of `histories`, plus the mean-centering biases if `normalise`."""
        scores = super().score_histories(histories)
        return scores if self.biases_ is None else np.add(scores, self.biases_, out=scores)

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns the log lifts of the similarity sums of `histories`, without the biases."""
        return self.operators_[-1].compute_log_lifts(self.compute_last_input(histories), candidates)


def _build_similarity_matrix(train: Ratings, neighbor_count: int, center: bool) -> csr_array:
    """Returns each business's `neighbor_count` highest positive similarities, as one sparse row.

    The similarity is Pearson's if `center`, and otherwise cosine. See `compute_top_k_similarities` for ties.
    """
    from tastegraph.rankers.neighborhood.similarity_search import compute_top_k_similarities

    counts = train.business_counts.astype(select_dtype(train))
    means = counts / train.n_users * center
    scales = compute_reciprocal(np.sqrt(counts * (1 - means)))
    return compute_top_k_similarities(
        train.to_business_csr(), train.to_user_csr(), neighbor_count, means, counts, scales
    )
