"""The network of `SequenceEmbedding` that maps a history to a user vector, and its gradient."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.factors.base import backpropagate_normalization, normalize_rows

POOLING_DECAYS = (0.0, 0.6, 0.95)  # per later rating; each gives one weighted sum of the history's embeddings
HIDDEN_UNITS_PER_FACTOR = 2


class Encoder(NamedTuple):
    """A linear map plus one hidden ReLU layer, without biases, followed by L2 normalization."""

    input_weights: FloatArray  # (n_inputs, n_factors + n_units); the first columns are the linear map
    output_weights: FloatArray  # (n_units, n_factors)

    @classmethod
    def initialize_weights(cls, factor_count: int, rng: np.random.Generator) -> Self:
        """Returns a float32 encoder whose output is the direction of the mean of its pooled inputs."""
        linear_weights = np.tile(np.eye(factor_count), (len(POOLING_DECAYS), 1)) / len(POOLING_DECAYS)
        input_count, unit_count = len(linear_weights), HIDDEN_UNITS_PER_FACTOR * factor_count
        hidden_weights = rng.standard_normal((input_count, unit_count)) / np.sqrt(input_count)
        return cls(
            np.hstack([linear_weights, hidden_weights], dtype=np.float32),
            np.zeros((unit_count, factor_count), np.float32),
        )

    def encode_inputs(
        self, inputs: FloatArray
    ) -> tuple[FloatArray, Callable[[FloatArray], list[FloatArray]]]:
        """Returns unit vectors (n, n_factors) for `inputs` (n, n_inputs), and the backward pass.

        The backward pass maps the gradient of the vectors, which it overwrites, to the gradients of `inputs`,
        `input_weights` and `output_weights`.
        """
        linear_outputs, activations = np.hsplit(inputs @ self.input_weights, [self.output_weights.shape[1]])
        activations = np.maximum(activations, 0)
        vectors = linear_outputs + activations @ self.output_weights
        norms = normalize_rows(vectors)

        def backpropagate_gradient(gradient: FloatArray) -> list[FloatArray]:
            backpropagate_normalization(gradient, vectors, norms)
            layer_gradient = np.hstack([gradient, gradient @ self.output_weights.T * (activations > 0)])
            return [
                layer_gradient @ self.input_weights.T,
                inputs.T @ layer_gradient,
                activations.T @ gradient,
            ]

        return vectors, backpropagate_gradient

    def decompose_output(self, terms: FloatArray) -> FloatArray:
        """Returns vectors (n, n_factors) that sum to the output for the sum of `terms` (n, n_inputs).

        The network is linear once the set of active units is fixed.
        """
        linear_outputs, activations = np.hsplit(terms @ self.input_weights, [self.output_weights.shape[1]])
        vectors = linear_outputs + activations * (activations.sum(axis=0) > 0) @ self.output_weights
        return vectors / normalize_rows(vectors.sum(axis=0, keepdims=True))


def build_pooling_matrix(
    rows: NDArray[np.intp], businesses: np.ndarray, weights: FloatArray, shape: tuple[int, int]
) -> csr_array:
    """Returns the float32 matrix of `weights` at sorted `rows` and `businesses`, with rows of unit norm."""
    entries = np.flatnonzero(weights)
    rows, weights = rows[entries], weights[entries]
    scales = compute_reciprocal(np.sqrt(np.bincount(rows, weights * weights, shape[0]), dtype=float))
    indptr = np.searchsorted(rows, np.arange(shape[0] + 1))
    return csr_array(((weights * scales[rows]).astype(np.float32), businesses[entries], indptr), shape)
