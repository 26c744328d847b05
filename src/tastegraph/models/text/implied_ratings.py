"""Estimates the rating that a review's text implies, by online logistic regression on words and bigrams."""

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.data.text.vocabulary import build_vocabulary, require_tokens
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.jit import jit_nonallocating
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.sparse_dense import prefetch

BIGRAM_BUCKET_BITS = 18
LEARNING_RATE, INITIAL_ACCUMULATOR = 0.25, 0.002  # of AdaGrad
MAX_WARMUP_REVIEWS = 50_000
CODES_PER_CACHE_LINE = 16
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_implied_ratings(train: Ratings, seed: int) -> FloatArray:
    """Returns the stars that the text of each rating implies, or NaN without text. Shape (n_ratings,).

    A regression visits the reviews in random order, and predicts each before it learns from it, so no value
    has seen its own stars. The first reviews are predicted by a second regression, which has learned from
    others. The result is cached on `train`.
    """
    tokens, vocabulary = require_tokens(train), build_vocabulary(train)
    low, high = train.scale

    def predict_online(rows: np.ndarray) -> FloatArray:
        targets = (train.stars[rows] - low) / (high - low)
        weight_count = len(vocabulary) + (1 << BIGRAM_BUCKET_BITS) + 1
        predictions, max_feature_count = np.empty(len(rows)), 2 * int(tokens.lengths.max())
        _run_adagrad(
            tokens.codes,
            tokens.starts[rows],
            tokens.stops[rows],
            vocabulary.indices_by_code,
            len(vocabulary),
            targets,
            np.tile(np.array([0, INITIAL_ACCUMULATOR], np.float32), (weight_count, 1)),
            np.empty(max_feature_count, np.uint32),
            np.empty(max_feature_count, np.float32),
            predictions,
        )
        return low + (high - low) * predictions

    def predict_reviews() -> FloatArray:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(tokens.lengths))
        warmup_count = min(len(rows) // 3, MAX_WARMUP_REVIEWS)
        implied = np.full(len(train), np.nan)
        second_rows = np.roll(rows, warmup_count)[: 2 * warmup_count]
        implied[rows], second_predictions = map_parallel(predict_online, (rows, second_rows))
        implied[rows[:warmup_count]] = second_predictions[warmup_count:]
        return implied

    return train.get_or_compute(("implied ratings", seed), predict_reviews)


@jit_nonallocating
def _run_adagrad(
    codes: IndexArray,
    starts: np.ndarray,
    stops: np.ndarray,
    indices_by_code: IndexArray,
    term_count: int,
    targets: FloatArray,
    state: np.ndarray,
    features: np.ndarray,
    steps: np.ndarray,
    predictions: FloatArray,
) -> None:
    """Makes one pass over the reviews, and writes the prediction of each before its update to `predictions`.

    A review has one feature per token and one per hashed bigram, each of value 1 / sqrt(feature count).
    `targets` and the predictions are in [0, 1], and the loss is the cross-entropy. A row of `state` has
    a weight and the sum of its squared gradients: first for the terms, then the bigrams, then the intercept.
    `features` and `steps` are workspaces for the features of the longest review.
    """
    for review in range(len(targets)):
        next_review = min(review + 1, len(targets) - 1)
        for offset in range(starts[next_review], stops[next_review], CODES_PER_CACHE_LINE):
            prefetch(codes, offset)
        feature_count, previous = 0, -1
        for offset in range(np.uint64(starts[review]), np.uint64(stops[review])):
            index = indices_by_code[np.uint32(codes[offset])]
            if index >= 0:
                bigram = np.uint64((previous + 1) * term_count + index) * _HASH_MULTIPLIER
                features[feature_count] = index
                features[feature_count + 1] = np.uint64(term_count) + (
                    bigram >> np.uint64(64 - BIGRAM_BUCKET_BITS)
                )
                prefetch(state, 2 * np.int64(features[feature_count + 1]))
                feature_count += 2
            previous = index
        total, value = np.float32(0), 1 / np.sqrt(max(feature_count, 1))
        for index in range(feature_count):
            total += state[features[index], 0]
        predictions[review] = 1 / (1 + np.exp(-state[-1, 0] - value * total))
        error = predictions[review] - targets[review]
        state[-1, 1] += error * error
        state[-1, 0] -= LEARNING_RATE * error / np.sqrt(state[-1, 1])
        squared_gradient, step = (
            np.float32(error * error * value * value),
            np.float32(LEARNING_RATE * error * value),
        )
        for index in range(feature_count):
            steps[index] = state[features[index], 1] = state[features[index], 1] + squared_gradient
        for index in range(feature_count):  # a separate loop, so that it is vectorized
            steps[index] = step / np.sqrt(steps[index])
        for index in range(feature_count):
            state[features[index], 0] -= steps[index]
