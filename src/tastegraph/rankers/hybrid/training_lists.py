"""Collects the candidate lists on which the reranker of `HybridRanker` is trained."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.hybrid.candidates import Candidates
from tastegraph.rankers.hybrid.validation_split import ValidationSplit
from tastegraph.rankers.lists import iter_batch_slices

SAMPLE_SIZE = 48  # candidates per list
RANK_OFFSET = 20  # a candidate's sampling weight is 1 / (RANK_OFFSET + rank)


class TrainingLists(NamedTuple):
    """A sample of each list's candidates. Every list has a relevant one."""

    features: FloatArray  # (n_lists, n_candidates, n_features)
    base_scores: FloatArray  # (n_lists, n_candidates) first-stage scores, plus the sampling correction
    targets: FloatArray  # (n_lists, n_candidates) loss weights, 0 for an irrelevant candidate


def collect_training_lists(
    split: ValidationSplit, get_candidates: Callable[[IndexArray], Candidates], rng: np.random.Generator
) -> TrainingLists:
    """Returns the float32 lists of the users of `split`. `get_candidates` takes a batch of user codes."""
    train, (users, counts) = split.train, np.unique(split.users, return_counts=True)
    # Metrics are means over users, so the weight of a positive decreases with its user's count.
    target_matrix = csr_array(
        (np.repeat(counts**-0.5, counts), (split.users, split.businesses)),
        (train.n_users, train.n_businesses),
    )
    users = users[np.argsort(train.user_counts[users], kind="stable")]  # equal lengths need less padding
    batches = list(iter_batch_slices(len(users), train.n_businesses))
    generators = rng.spawn(len(batches))

    def collect_batch(index: int) -> list[FloatArray]:
        batch_users = users[batches[index]]
        businesses, scores, features = get_candidates(batch_users)
        targets = target_matrix[batch_users[:, None], businesses].toarray() * (businesses != PADDING_INDEX)
        rows = np.flatnonzero(targets.any(axis=1))
        columns, corrections = _sample_candidates(targets[rows] > 0, generators[index])
        entries = rows[:, None], columns
        arrays = features[entries], scores[entries] + corrections, targets[entries]
        return [np.ascontiguousarray(array, np.float32) for array in arrays]

    arrays_by_batch = map_parallel(collect_batch, range(len(batches)))
    return TrainingLists(*map(np.concatenate, zip(*arrays_by_batch, strict=True)))


def _sample_candidates(is_relevant: BoolArray, rng: np.random.Generator) -> tuple[np.ndarray, FloatArray]:
    """Samples `SAMPLE_SIZE` columns of each row by priority sampling (Duffield et al., 2007).

    Returns:
        The columns, and minus the log of each one's inclusion probability, which is 1 for a relevant one.
        Adding that to the logits makes the sample's softmax denominator unbiased.
    """
    row_count, width = is_relevant.shape
    if width <= SAMPLE_SIZE:
        return np.tile(np.arange(width), (row_count, 1)), np.zeros(is_relevant.shape)
    weights = np.where(is_relevant, width, 1 / (RANK_OFFSET + np.arange(width)))
    keys = (1 - rng.random(weights.shape)) / weights
    order = np.argsort(keys, axis=1)
    columns, thresholds = order[:, :SAMPLE_SIZE], np.take_along_axis(keys, order[:, [SAMPLE_SIZE]], 1)
    return columns, -np.log(np.minimum(np.take_along_axis(weights, columns, 1) * thresholds, 1))
