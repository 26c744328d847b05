"""The base class of all rankers."""

from tastegraph.estimators.base import Estimator
from tastegraph.numerics.arrays import FloatArray, IndexArray


class Ranker(Estimator):
    """An `Estimator` that scores every business for a user, for top-k recommendation.

    Hyperparameters named `top`, `relevant_stars` and `poor_stars` default to the study's values.
    """

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns scores of shape (len(users), n_businesses) for the user codes `users`; higher is better.

        Only the order within a row matters, and -inf excludes a business from the list. The caller masks
        the businesses that each user has rated, and passes users in small batches.
        """
        raise NotImplementedError

    def get_surrogate(self) -> Ranker:
        """Returns the unfitted ranker, possibly a cheaper one, that a hybrid fits on its validation split."""
        return self
