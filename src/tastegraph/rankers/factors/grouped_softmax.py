"""The sampled softmax loss of `GraphEmbedding`, in which similar users share their negative samples."""

from itertools import batched

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.numerics.row_blocks import map_row_blocks

GROUP_SIZE = 320  # the mean number of users per group
REGROUP_INTERVAL = 4  # in steps; an outdated proposal distribution adds variance, but no bias
UNIFORM_FRACTION = 0.05  # weight of the uniform distribution in the proposal distribution
PROPOSAL_LOGIT_SCALE = 1.3  # a group's centroid has a norm below 1, which would flatten its logits
PROPOSAL_BATCH_SIZE = 32  # groups per matrix product
GRADIENT_BATCH_SIZE = 128  # groups whose gradients are held at once
USER_BATCH_SIZE = 2 * GROUP_SIZE  # bounds the logits of a large group

type UserIndices = NDArray[np.intp]


class GroupedSoftmax:
    """Estimates the gradient of a softmax cross-entropy over all businesses, by importance sampling.

    A group's samples favor the businesses that it scores highly. The others, such as those in other cities,
    add little to the denominator. All of a user's ratings share one estimate of the denominator.
    """

    def __init__(self, targets: csr_array, temperature: float, rng: np.random.Generator) -> None:
        """Stores the loss weight of each rated pair, `targets` (n_users, n_businesses)."""
        self.temperature, self.rng = temperature, rng
        self._negated_targets, self._negated_transposed = -targets, -targets.T.tocsr()
        self._target_sums, self._step = targets.sum(axis=1), 0

    def compute_gradients(
        self, user_vectors: FloatArray, business_vectors: FloatArray, sample_size: float
    ) -> tuple[FloatArray, FloatArray]:
        """Computes the gradients of the loss, multiplied by the temperature.

        Args:
            user_vectors: Unit vectors, of shape (n_users, k).
            business_vectors: Unit vectors, of shape (n_businesses, k).
            sample_size: The bound on the expected number of negative samples per group.

        Returns:
            The gradients with respect to `user_vectors` and `business_vectors`.
        """
        if self._step % REGROUP_INTERVAL == 0:
            self._groups = self._group_users(user_vectors)
            self._proposals = self._compute_proposals(user_vectors, business_vectors)
        self._step += 1
        user_gradients = multiply_sparse_dense(self._negated_targets, business_vectors)
        business_gradients = multiply_sparse_dense(self._negated_transposed, user_vectors)
        generators = self.rng.spawn(len(self._groups))

        def process_group(index: int) -> tuple[NDArray[np.intp], FloatArray]:
            """Adds to the group's rows of `user_gradients`, and returns its samples and their gradients."""
            group, probabilities = self._groups[index], sample_size * self._proposals[index]
            negatives = np.flatnonzero(
                generators[index].random(len(probabilities), np.float32) < probabilities
            )
            weights = 1 / np.minimum(probabilities[negatives], 1)[:, None]
            negative_vectors = business_vectors[negatives]
            weighted_vectors, gradients = negative_vectors * weights, np.zeros_like(negative_vectors)
            for users in np.array_split(group, len(group) // USER_BATCH_SIZE + 1):
                vectors = user_vectors[users]
                exp_logits = vectors / self.temperature @ negative_vectors.T
                np.exp(exp_logits, out=exp_logits)
                scales = self._target_sums[users, None] * compute_reciprocal(exp_logits @ weights)
                user_gradients[users] += scales * (exp_logits @ weighted_vectors)
                gradients += exp_logits.T @ (scales * vectors)
            gradients *= weights
            return negatives, gradients

        for indices in batched(range(len(self._groups)), GRADIENT_BATCH_SIZE, strict=False):
            for negatives, gradients in map_parallel(process_group, indices):
                business_gradients[negatives] += gradients
        return user_gradients, business_gradients

    def _group_users(self, user_vectors: FloatArray) -> list[UserIndices]:
        """Assigns each user to the nearest of some random users. Returns the groups, largest first."""
        user_count = len(user_vectors)
        seed_vectors = user_vectors[self.rng.choice(user_count, user_count // GROUP_SIZE + 1, replace=False)]
        assignments = np.concatenate(
            map_row_blocks(lambda block: (block @ seed_vectors.T).argmax(axis=1), user_vectors)
        )
        groups = [np.flatnonzero(assignments == seed_index) for seed_index in np.unique(assignments)]
        return sorted(groups, key=len, reverse=True)

    def _compute_proposals(self, user_vectors: FloatArray, business_vectors: FloatArray) -> list[FloatArray]:
        """Returns each group's sampling distribution over the businesses."""

        def compute_batch(groups: tuple[UserIndices, ...]) -> FloatArray:
            centroids = np.array([user_vectors[group].mean(axis=0) for group in groups])
            proposals = np.exp(PROPOSAL_LOGIT_SCALE / self.temperature * centroids @ business_vectors.T)
            proposals *= (1 - UNIFORM_FRACTION) / proposals.sum(axis=1, keepdims=True)
            return np.add(proposals, UNIFORM_FRACTION / len(business_vectors), out=proposals)

        batches = map_parallel(compute_batch, batched(self._groups, PROPOSAL_BATCH_SIZE, strict=False))
        return [proposal for batch in batches for proposal in batch]
