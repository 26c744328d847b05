"""Fits the weights of `HybridRanker` by a conditional logit model with sampled negatives."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.history import replace_values
from tastegraph.rankers.hybrid.validation_split import ValidationSplit
from tastegraph.rankers.lists import get_rating_matrix, iter_batch_slices

NEGATIVE_SAMPLE_COUNT = 256  # per user


class TrainingExamples(NamedTuple):
    """The signal values of each positive example, and of each user's negative samples."""

    users: IndexArray  # (n_examples,) each example's row in `negatives`
    positives: FloatArray  # (n_examples, n_signals)
    negatives: FloatArray  # (n_users, NEGATIVE_SAMPLE_COUNT, n_signals)
    offsets: FloatArray  # (n_users, NEGATIVE_SAMPLE_COUNT) sampling correction to each logit; -inf excludes


def sample_training_examples(
    split: ValidationSplit,
    compute_signals: Callable[[IndexArray], Iterable[FloatArray]],
    rng: np.random.Generator,
) -> TrainingExamples:
    """Samples negatives in proportion to their rating counts, and gathers the signals of all examples.

    Args:
        split: The positive examples and the training ratings.
        compute_signals: Maps n user codes to signals, each of shape (n, n_businesses) or (n_businesses,).
        rng: The generator of the negative samples.

    Returns:
        The examples. A sampled business that is rated by the user, or is a positive, has the offset -inf.
    """
    train = split.train
    counts = train.business_counts * (train.candidate_mask | ~train.candidate_mask.any())
    users, rows = np.unique(split.users, return_inverse=True)
    probabilities = counts / counts.sum()
    sampled = rng.choice(len(counts), (len(users), NEGATIVE_SAMPLE_COUNT), p=probabilities)
    offsets = -np.log(NEGATIVE_SAMPLE_COUNT * probabilities[sampled])

    def gather_signals(batch: slice) -> tuple[FloatArray, FloatArray]:
        stars = get_rating_matrix(train)[users[batch]]
        example_slice = slice(*np.searchsorted(rows, [batch.start, batch.stop]))
        positive_indices = rows[example_slice] - batch.start, split.businesses[example_slice]
        negative_indices = np.arange(stars.shape[0])[:, None], sampled[batch]
        is_excluded = replace_values(stars, np.ones(stars.nnz, bool)).toarray()
        is_excluded[positive_indices] = True
        offsets[batch][is_excluded[negative_indices]] = -np.inf
        signals = (np.broadcast_to(signal, stars.shape) for signal in compute_signals(users[batch]))
        values = [(signal[positive_indices], signal[negative_indices]) for signal in signals]
        positives, negatives = (np.stack(arrays, axis=-1) for arrays in zip(*values, strict=True))
        return positives, negatives

    batches = map_parallel(gather_signals, iter_batch_slices(len(users), train.n_businesses))
    positives, negatives = map(np.concatenate, zip(*batches, strict=True))
    return TrainingExamples(rows.astype(np.int32), positives, negatives, offsets)


def fit_conditional_logit(
    examples: TrainingExamples, priors: FloatArray, lower_bounds: FloatArray, is_kept: BoolArray | None = None
) -> FloatArray:
    """Fits the signal weights that maximize the likelihood of each positive against its user's negatives.

    Args:
        examples: The training examples.
        priors: The initial weights (n_signals,). L2 regularization shrinks the weights toward them, so they
            dominate when there are few examples.
        lower_bounds: The minimum of each weight (n_signals,).
        is_kept: The signals (n_signals,) that may have a weight other than 0. None is all.

    Returns:
        The weights, of shape (n_signals,).
    """
    users, positives, negatives, offsets = examples
    dtype = negatives.dtype
    flat_negatives, offsets = negatives.reshape(-1, len(priors)), offsets.astype(dtype)
    sample_weights = np.bincount(users)[users] ** -0.5  # metrics are per user: downweight active users

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        positive_logits, negative_logits = (
            positives @ weights,
            (flat_negatives @ weights.astype(dtype)).reshape(offsets.shape) + offsets,
        )
        max_logits = negative_logits.max(axis=1, initial=-1e3)
        exp_logits = np.exp(negative_logits - max_logits[:, None])
        exp_sums = exp_logits.sum(axis=1, dtype=float) + 1e-300
        margins = (max_logits + np.log(exp_sums))[users] - positive_logits
        losses = np.logaddexp(0, margins)
        margin_gradients = sample_weights * np.exp(margins - losses)
        exp_logits *= (np.bincount(users, margin_gradients) / exp_sums)[:, None]
        deviations = weights - priors
        gradient = exp_logits.ravel() @ flat_negatives - margin_gradients @ positives + deviations
        return (
            sample_weights @ losses + deviations @ deviations / 2
        ) / sample_weights.sum(), gradient / sample_weights.sum()

    is_kept = np.ones(len(priors), bool) if is_kept is None else is_kept
    bounds = Bounds(np.where(is_kept, lower_bounds, 0), np.where(is_kept, np.inf, 0))
    # Stop on the gradient only: with collinear signals, a small decrease in loss does not imply convergence.
    return minimize(
        compute_loss_and_gradient,
        priors * is_kept,
        jac=True,
        bounds=bounds,
        options={"ftol": 0, "gtol": 1e-3},
    ).x
