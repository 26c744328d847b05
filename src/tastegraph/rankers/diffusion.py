"""The base class of rankers that propagate rating weights through a chain of sparse matrices."""

from scipy.sparse import csr_array, sparray

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import is_built_in
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.history import Histories, HistoryRanker
from tastegraph.rankers.products import ScoreMatrix, SparseOperator, select_dtype
from tastegraph.rankers.standardization import compute_log_lifts


class DiffusionRanker(HistoryRanker):
    """Scores by `weights @ operators_[0] @ operators_[1] @ ...`, evaluated from left to right.

    The dense (n_businesses, n_businesses) product of the operators is never formed.
    """

    def set_operators(self, train: Ratings, *matrices: sparray) -> None:
        """Stores `matrices`, in multiplication order, with the dtype selected for `train`."""
        self.operators_ = [
            SparseOperator(csr_array(matrix, dtype=select_dtype(train))) for matrix in matrices
        ]

    def score_histories(self, histories: Histories) -> FloatArray:
        """Multiplies the weight matrix of `histories` by each operator in turn."""
        return self.operators_[-1].multiply_dense(self.compute_last_input(histories))

    def compute_last_input(self, histories: Histories) -> ScoreMatrix:
        """Returns the matrix that the last operator multiplies, with a row for each of `histories`."""
        scores = self.build_weight_matrix(histories, self.operators_[0].matrix.dtype)
        for operator in self.operators_[:-1]:
            scores = operator.multiply(scores)
        return scores

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Returns each rating's weight times the total weight of its paths to each of `businesses`."""
        path_weights = self.operators_[-1].matrix[:, businesses]
        for operator in self.operators_[-2:0:-1]:
            path_weights = operator.matrix @ path_weights
        rated_businesses = history.stars.indices
        path_weights = (
            self.operators_[0].matrix[rated_businesses] @ path_weights
            if len(self.operators_) > 1
            else path_weights[rated_businesses]
        )
        return path_weights.toarray() * self.compute_weights(history)[:, None]

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns the log lifts of the scores of `histories`, which are nonnegative."""
        if not is_built_in(self):  # a subclass may override the scores
            return compute_log_lifts(self.score_histories(histories), candidates)
        return self.operators_[-1].compute_log_lifts(self.compute_last_input(histories), candidates)
