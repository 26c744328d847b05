"""An order-aware embedding model, trained to predict each rating from the user's earlier ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import isqrt
from typing import Annotated

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.numerics.adam import AdamW
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.factors.base import FactorRanker, backpropagate_normalization, normalize_rows
from tastegraph.rankers.history import Histories, apply_lag_decay, get_rating_days, require_rating_lags
from tastegraph.rankers.products import select_dtype
from tastegraph.rankers.sequential.encoder import POOLING_DECAYS, Encoder, build_pooling_matrix

MAX_INPUT_LENGTH = 30  # only a history's latest ratings are read
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 64, 2048  # between them, a batch has one rating per two businesses
NEGATIVE_SAMPLE_COUNT = 512  # the bound on the expected number per batch
EMBEDDING_LEARNING_RATE, EMBEDDING_WEIGHT_DECAY = 0.03, 0.3
ENCODER_LEARNING_RATE, ENCODER_WEIGHT_DECAY = 0.003, 0.1
RATING_DROPOUT_RATE, INPUT_DROPOUT_RATE = 0.3, 0.2
DATE_JITTER_DAYS = 30  # the standard deviation of the noise on the dates by which batches are formed
PRIOR_HALF_LIFE_DAYS, PRIOR_SMOOTHING = 180, 0.3


@dataclass(kw_only=True)
class SequenceEmbedding(FactorRanker):
    """Predicts a user's next business from their latest ones, with embeddings and a small neural network.

    The history's embeddings are summed at several rates of decay, and `Encoder` maps the sums to a user
    vector. A business's logit is its cosine with that vector divided by `temperature`, plus a log prior. The
    loss is a sampled softmax over each rating but a user's first.

    Without dates, the prior is the square root of the business's rating count. With dates, it is the
    business's popularity at the time of the rating, so that the embeddings need not learn trends.

    Attributes:
        factors: The embedding dimension. None selects 16 to 128 from the number of businesses.
        temperature: The softmax temperature.
        steps: The number of AdamW steps. None selects the square root of the number of ratings.
        seed: The seed of the initialization, the batches, the dropout and the negative samples.
    """

    factors: PositiveCount | None = None
    temperature: Annotated[float, Ge(0.02)] = 0.12
    steps: PositiveCount | None = None
    seed: int = 0

    required_tables = ()
    estimated_seconds = 30.0
    is_sequential = True
    superseded_model_key = "embedding"
    model_key = "sequence_embedding"

    def _fit(self, train: Ratings) -> None:
        rng, lags, days = np.random.default_rng(self.seed), require_rating_lags(train), get_rating_days(train)
        order = np.lexsort((-lags, train.users))
        sequence = train.businesses[order]
        input_lengths = np.minimum(train.user_counts[train.users] - 1 - lags, MAX_INPUT_LENGTH)[order]
        priors = np.sqrt(train.business_counts)
        factor_count = self.factors or 16 * min(max(round(train.n_businesses**0.5 / 14), 1), 8)
        embeddings: np.ndarray = 0.1 * rng.standard_normal((train.n_businesses, factor_count), np.float32)
        encoder, step_count = Encoder.initialize_weights(factor_count, rng), self.steps or isqrt(len(train))
        optimizers = [
            AdamW(embeddings, EMBEDDING_LEARNING_RATE, step_count, EMBEDDING_WEIGHT_DECAY),
            *(AdamW(weights, ENCODER_LEARNING_RATE, step_count, ENCODER_WEIGHT_DECAY) for weights in encoder),
        ]
        batch_size = min(max(train.n_businesses // 2, MIN_BATCH_SIZE), MAX_BATCH_SIZE)
        batches = _iter_batches(
            np.flatnonzero(input_lengths), None if days is None else days[order], batch_size, rng
        )
        for batch in islice(batches, step_count):
            if days is not None:
                priors = np.bincount(sequence[batch], minlength=train.n_businesses)
            poolings = _sample_poolings(sequence, batch, input_lengths[batch], train.n_businesses, rng)
            gradients = _compute_gradients(
                embeddings, encoder, poolings, sequence[batch], priors, self.temperature, rng
            )
            for optimizer, gradient in zip(optimizers, gradients, strict=True):
                optimizer.apply_gradient(gradient)
        if days is not None:
            weights = 0.5 ** ((days.max() - days) / PRIOR_HALF_LIFE_DAYS)
            priors = np.bincount(train.businesses, weights) + PRIOR_SMOOTHING
        normalize_rows(embeddings)
        dtype = select_dtype(train)
        self.set_factors(embeddings.astype(dtype))
        self.encoder_weights_ = [weights.astype(dtype) for weights in encoder]
        self.log_priors_ = np.log(priors).astype(dtype)

    def compute_user_factors(self, histories: Histories) -> FloatArray:
        """Returns the unit vector of each of `histories`. Without an order, all its ratings weigh equally."""
        inputs = np.hstack([pooling @ self.factors_ for pooling in self._build_poolings(histories)])
        return Encoder(*self.encoder_weights_).encode_inputs(inputs)[0]

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the logits of `histories`. The standardized scores, unlike these, omit the prior."""
        scores = super().score_histories(histories)
        scores /= self.temperature
        scores += self.log_priors_
        return scores

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Decomposes the logits of `businesses`, without the prior, by the ratings of `history`."""
        rated = history.stars.indices
        terms = np.hstack(
            [
                pooling.toarray()[0, rated, None] * self.factors_[rated]
                for pooling in self._build_poolings(history)
            ]
        )
        vectors = Encoder(*self.encoder_weights_).decompose_output(terms)
        return vectors @ self.factors_[businesses].T / self.temperature

    def _build_poolings(self, histories: Histories) -> list[csr_array]:
        weights = histories.weights * (1 if histories.lags is None else histories.lags < MAX_INPUT_LENGTH)
        rows, stars = histories.row_indices, histories.stars
        return [
            build_pooling_matrix(
                rows, stars.indices, weights * histories.compute_lag_weights(decay), stars.shape
            )
            for decay in POOLING_DECAYS
        ]


def _iter_batches(
    targets: NDArray[np.intp], days: IndexArray | None, batch_size: int, rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Yields batches of the indices `targets` without end. With `days`, a batch is from a single period."""
    batch_count = max(len(targets) // batch_size, 1)
    while True:
        keys = rng.normal(0 if days is None else days[targets], DATE_JITTER_DAYS, len(targets))
        batches = np.array_split(targets[np.argsort(keys, kind="stable")], batch_count)
        yield from (batches[index] for index in rng.permutation(batch_count))


def _sample_poolings(
    sequence: IndexArray,
    targets: NDArray[np.intp],
    input_lengths: NDArray[np.intp],
    business_count: int,
    rng: np.random.Generator,
) -> list[csr_array]:
    """Returns the pooling matrices of the `input_lengths` entries of `sequence` before each of `targets`.

    Dropout applies to all but the matrix with a decay of 0, which has a single rating per row.
    """
    rows = np.repeat(np.arange(len(targets)), input_lengths)
    lags = np.arange(len(rows)) - (np.cumsum(input_lengths) - input_lengths)[rows]
    businesses, shape = sequence[targets[rows] - 1 - lags], (len(targets), business_count)
    is_kept = rng.random(len(rows), np.float32) > RATING_DROPOUT_RATE
    return [
        build_pooling_matrix(
            rows,
            businesses,
            apply_lag_decay(decay, np.arange(MAX_INPUT_LENGTH))[lags] * (is_kept | (decay == 0)),
            shape,
        )
        for decay in POOLING_DECAYS
    ]


def _compute_gradients(
    embeddings: FloatArray,
    encoder: Encoder,
    poolings: list[csr_array],
    positives: IndexArray,
    priors: np.ndarray,
    temperature: float,
    rng: np.random.Generator,
) -> list[FloatArray]:
    """Computes the gradients of one batch's sampled softmax loss, multiplied by `temperature`.

    Args:
        embeddings: The unnormalized embeddings, of shape (n_businesses, n_factors).
        encoder: The encoder.
        poolings: One matrix of shape (n, n_businesses) for each of `POOLING_DECAYS`.
        positives: The business to predict from each row, of shape (n,).
        priors: The unnormalized prior (n_businesses,), to which negative samples are proportional.
        temperature: The softmax temperature.
        rng: The generator of the dropout mask and the negative samples.

    Returns:
        The gradients with respect to `embeddings` and to each field of `encoder`.
    """
    vectors = embeddings.copy()
    norms = normalize_rows(vectors)
    inputs = np.hstack([pooling @ vectors for pooling in poolings])
    mask = (rng.random(inputs.shape, np.float32) >= INPUT_DROPOUT_RATE) / np.float32(1 - INPUT_DROPOUT_RATE)
    user_vectors, backpropagate_gradient = encoder.encode_inputs(inputs * mask)

    probabilities = np.minimum(NEGATIVE_SAMPLE_COUNT / priors.sum() * priors, 1)
    negatives = np.flatnonzero(rng.random(len(priors)) < probabilities)
    importance_weights = (priors[negatives] / probabilities[negatives]).astype(vectors.dtype)[:, None]
    positive_vectors, negative_vectors = vectors[positives], vectors[negatives]
    exp_logits = user_vectors / temperature @ negative_vectors.T
    np.exp(exp_logits, out=exp_logits)
    exp_positives = np.exp(np.vecdot(user_vectors, positive_vectors) / temperature)
    exp_positives = (exp_positives * priors[positives].astype(vectors.dtype))[:, None]
    denominators = exp_logits @ importance_weights + exp_positives
    positive_gradients = exp_positives / denominators - 1

    input_gradient, *encoder_gradients = backpropagate_gradient(
        exp_logits @ (negative_vectors * importance_weights) / denominators
        + positive_gradients * positive_vectors
    )
    positive_matrix = csr_array(
        (positive_gradients[:, 0], positives, np.arange(len(positives) + 1)), poolings[0].shape
    )
    gradient = positive_matrix.T @ user_vectors
    gradient[negatives] += exp_logits.T @ (user_vectors / denominators) * importance_weights
    for pooling, pooled_gradient in zip(
        poolings, np.hsplit(input_gradient * mask, len(poolings)), strict=True
    ):
        gradient += pooling.T @ pooled_gradient
    backpropagate_normalization(gradient, vectors, norms)
    return [gradient, *encoder_gradients]
