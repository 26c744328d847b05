"""Graph-convolution embeddings of users and businesses, trained with a sampled softmax loss on cosines."""

from dataclasses import dataclass
from math import ceil
from typing import Annotated

import numpy as np
from annotated_types import Ge
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import clone
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.numerics.adam import AdamW
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.row_blocks import map_row_blocks
from tastegraph.rankers.factors.base import (
    FactorRanker,
    backpropagate_normalization,
    get_default_factor_count,
    normalize_rows,
)
from tastegraph.rankers.factors.grouped_softmax import GroupedSoftmax
from tastegraph.rankers.history import Histories, replace_values
from tastegraph.rankers.products import build_interaction_matrix, select_dtype

NEGATIVE_SAMPLE_COUNT = 1536  # the bound on the expected number per group of users
# The first COARSE_STEP_FRACTION of the steps draw only this fraction of the negative samples.
INITIAL_SAMPLE_FRACTION, COARSE_STEP_FRACTION = 0.15, 0.65
SURROGATE_STEP_FRACTION = 0.5
LEARNING_RATE, WEIGHT_DECAY = 0.1, 0.3
EDGE_DROPOUT_RATE = 0.3  # fraction of the ratings that each step omits from the propagation
SELF_LOOP_WEIGHT = 1.2  # weight of a business's input embedding, relative to the sum over its raters


@dataclass(kw_only=True)
class GraphEmbedding(FactorRanker):
    """Ranks by the cosine of embeddings. A user's is the sum of their businesses', so it needs no training.

    The score is the cosine of the user's vector with the sum of the business's input embedding and its
    raters' vectors. This is one graph convolution layer, normalized as in LightGCN. Training is full-batch:
    every step predicts all ratings.

    Attributes:
        factors: The embedding dimension. None selects it from the number of ratings.
        temperature: The softmax temperature. None selects 0.9 * n_businesses^-0.2.
        steps: The number of AdamW steps.
        seed: The seed of the initialization, the dropout and the negative samples.
    """

    factors: PositiveCount | None = None
    temperature: Annotated[float, Ge(0.02)] | None = None
    steps: PositiveCount = 60
    seed: int = 0

    required_tables = ()
    estimated_seconds = 30.0
    model_key = "embedding"

    def _fit(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        factor_count = self.factors or get_default_factor_count(train)
        temperature = self.temperature or 0.9 * train.n_businesses**-0.2
        adjacency, targets = (
            build_interaction_matrix(train, *powers).astype(np.float32) for powers in ((0.5, 0.5), (0.25, 0))
        )
        adjacency_transposed = adjacency.T.tocsr()
        embeddings: np.ndarray = 0.1 * rng.standard_normal((train.n_businesses, factor_count), np.float32)

        def propagate_embeddings(
            graph: csr_array, graph_transposed: csr_array
        ) -> tuple[FloatArray, FloatArray]:
            user_vectors = multiply_sparse_dense(graph, embeddings)
            business_vectors = multiply_sparse_dense(graph_transposed, user_vectors)
            map_row_blocks(_add_self_loop, business_vectors, embeddings)
            return user_vectors, business_vectors

        optimizer = AdamW(embeddings, LEARNING_RATE, self.steps, WEIGHT_DECAY, betas=(0.8, 0.95))
        softmax = GroupedSoftmax(targets, temperature, rng)
        sample_size = min(NEGATIVE_SAMPLE_COUNT, train.n_businesses // 6 + 64)
        for step in range(self.steps):
            values = adjacency.data * (rng.random(len(train), np.float32) > EDGE_DROPOUT_RATE)
            graph, graph_transposed = (
                replace_values(adjacency, values),
                replace_values(adjacency_transposed, values[train.business_order]),
            )
            outputs = propagate_embeddings(graph, graph_transposed)
            norms = [np.concatenate(map_row_blocks(normalize_rows, output)) for output in outputs]
            # The last steps determine the result, so only they need a precise gradient.
            sample_fraction = INITIAL_SAMPLE_FRACTION if step < COARSE_STEP_FRACTION * self.steps else 1
            gradients = softmax.compute_gradients(*outputs, sample_fraction * sample_size)
            for arrays in zip(gradients, outputs, norms, strict=True):
                map_row_blocks(backpropagate_normalization, *arrays)
            user_gradients, business_gradients = gradients
            user_gradients += multiply_sparse_dense(graph, business_gradients)
            gradient = multiply_sparse_dense(graph_transposed, user_gradients)
            map_row_blocks(_add_self_loop, gradient, business_gradients)
            optimizer.apply_gradient(gradient)
        normalize_rows(business_vectors := propagate_embeddings(adjacency, adjacency_transposed)[1])
        self.set_factors(business_vectors.astype(select_dtype(train)))
        self.input_embeddings_ = (embeddings / np.sqrt(train.business_counts)[:, None]).astype(
            select_dtype(train)
        )

    def get_surrogate(self) -> GraphEmbedding:
        """Returns a clone with `SURROGATE_STEP_FRACTION` of the steps."""
        return clone(self, steps=ceil(SURROGATE_STEP_FRACTION * self.steps))

    def compute_user_factors(self, histories: Histories) -> FloatArray:
        """Returns the L2-normalized weighted sum of the input embeddings in each of `histories`."""
        normalize_rows(
            user_vectors := self.build_weight_matrix(histories, self.input_embeddings_.dtype)
            @ self.input_embeddings_
        )
        return user_vectors

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Decomposes the cosines with `businesses` by the input embeddings summed over `history`."""
        terms = self.compute_weights(history)[:, None] * self.input_embeddings_[history.stars.indices]
        return terms @ self.factors_[businesses].T / normalize_rows(terms.sum(axis=0, keepdims=True))


def _add_self_loop(neighbor_sums: FloatArray, inputs: FloatArray) -> None:
    neighbor_sums += SELF_LOOP_WEIGHT * inputs
