"""A multilayer perceptron that reranks candidate lists, trained with a listwise softmax loss."""

from dataclasses import dataclass

import numpy as np

from tastegraph.numerics.adam import AdamW
from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices, map_row_blocks

ENSEMBLE_SIZE, HIDDEN_UNIT_COUNT = 2, 64  # the members are trained independently and averaged
BATCH_SIZE = 32  # lists
INFERENCE_ROW_COUNT = 512  # candidates whose activations fit in the CPU cache
LEARNING_RATE = 0.006
MAX_WEIGHT_DECAY = 50
VALIDATION_FRACTION = 0.1  # of the lists; used only to select the shrinkage of the network's output
SHRINKAGE_GRID = (0.1, 0.3, 0.5, 0.7, 0.9)
WHITENING_REGULARIZATION = 0.05  # added to each eigenvalue, to limit the gain of low-variance directions


@dataclass(frozen=True)
class TrainingOptions:
    """How long and how strongly regularized each ensemble member is trained."""

    epoch_count: int = 8
    weight_decay_scale: float = 4000  # the weight decay is this value divided by the number of training lists


DEFAULT_OPTIONS = TrainingOptions()


def select_training_options(is_forward: bool, is_temporal: bool) -> TrainingOptions:
    """Returns the options for validating on users' next ratings, on the latest period, or on neither."""
    # Later ratings differ from the validation set, and a later period most, so the network overfits sooner.
    if is_temporal:
        return TrainingOptions(epoch_count=6, weight_decay_scale=25_000)
    return TrainingOptions(epoch_count=6) if is_forward else DEFAULT_OPTIONS


@dataclass
class MLPReranker:
    """One hidden ReLU layer plus a linear skip connection. The last feature is 1, for the bias terms."""

    hidden_weights: FloatArray  # (n_features, n_units)
    output_weights: FloatArray  # (n_units,)
    linear_weights: FloatArray  # (n_features,)

    def __call__(self, features: FloatArray) -> FloatArray:
        """Maps `features` of shape (..., n_features) to score residuals of shape (...)."""
        rows = features.reshape(-1, features.shape[-1])
        values = rows @ self.linear_weights
        for block in iter_row_slices(len(rows), INFERENCE_ROW_COUNT):
            activations = rows[block] @ self.hidden_weights
            values[block] += np.maximum(activations, 0, out=activations) @ self.output_weights
        return values.reshape(features.shape[:-1])


def train_reranker(
    features: FloatArray,
    base_scores: FloatArray,
    targets: FloatArray,
    rng: np.random.Generator,
    options: TrainingOptions = DEFAULT_OPTIONS,
) -> MLPReranker:
    """Trains a network whose output, added to `base_scores`, minimizes each list's softmax cross-entropy.

    Args:
        features: Features of shape (n_lists, n_candidates, n_features), the last a constant 1. They are
            whitened in place.
        base_scores: The first-stage scores, of shape (n_lists, n_candidates).
        targets: Nonnegative relevance weights, of shape (n_lists, n_candidates).
        rng: The generator of the validation split, the initial weights and the batch order.
        options: The number of epochs and the weight decay.

    Returns:
        The mean of the ensemble as one network over unwhitened features, scaled by a shrinkage factor in
        [0, 1] that is selected on the validation lists.
    """
    feature_count = features.shape[-1]
    whitening = _compute_whitening_matrix(features.reshape(-1, feature_count))
    map_row_blocks(lambda block: np.matmul(block, whitening, out=block), features)
    order = rng.permutation(len(features))
    validation_rows, train_rows = np.split(order, [int(VALIDATION_FRACTION * len(order))])
    members = map_parallel(
        lambda member_rng: _train_member(features, base_scores, targets, train_rows, member_rng, options),
        rng.spawn(ENSEMBLE_SIZE),
    )
    network = MLPReranker(
        np.hstack([member.hidden_weights for member in members]),
        np.hstack([member.output_weights for member in members]) / ENSEMBLE_SIZE,
        np.mean([member.linear_weights for member in members], axis=0),
    )
    residuals = network(features[validation_rows])
    # The loss is convex in the shrinkage factor, so the sign of its derivative locates the minimum.
    derivatives = [
        np.vdot(
            _compute_logit_gradients(
                base_scores[validation_rows] + shrinkage * residuals, targets[validation_rows]
            ),
            residuals,
        )
        for shrinkage in SHRINKAGE_GRID
    ]
    shrinkage = np.float32(np.mean(np.less(derivatives, 0)))
    return MLPReranker(
        whitening @ network.hidden_weights,
        shrinkage * network.output_weights,
        shrinkage * whitening @ network.linear_weights,
    )


def _train_member(
    features: FloatArray,
    base_scores: FloatArray,
    targets: FloatArray,
    train_rows: np.ndarray,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> MLPReranker:
    feature_count = features.shape[-1]
    parameters = np.zeros((feature_count + 1, HIDDEN_UNIT_COUNT + 1), np.float32)
    parameters[:-1, :-1] = rng.standard_normal((feature_count, HIDDEN_UNIT_COUNT)) / np.sqrt(feature_count)
    network, gradient = (
        MLPReranker(parameters[:-1, :-1], parameters[-1, :-1], parameters[:-1, -1]),
        np.zeros_like(parameters),
    )
    step_count = options.epoch_count * max(len(train_rows) // BATCH_SIZE, 1)
    weight_decay = min(options.weight_decay_scale / len(train_rows), MAX_WEIGHT_DECAY)
    optimizer = AdamW(parameters, LEARNING_RATE, step_count, weight_decay)
    for batch in np.array_split(
        np.concatenate([rng.permutation(train_rows) for _ in range(options.epoch_count)]), step_count
    ):
        rows = features[batch].reshape(-1, feature_count)
        activations = rows @ network.hidden_weights
        np.maximum(activations, 0, out=activations)
        residuals = activations @ network.output_weights + rows @ network.linear_weights
        logits = base_scores[batch] + residuals.reshape(len(batch), -1)
        logit_gradients = _compute_logit_gradients(logits, targets[batch]).ravel()
        gradient[:-1, -1] = logit_gradients @ rows
        rows *= logit_gradients[:, None]
        # An activation is its input times the ReLU's derivative, so one product gives both layers' gradients.
        gated_sums = rows.T @ np.greater(activations, 0, out=activations)
        gradient[:-1, :-1] = gated_sums * network.output_weights
        gradient[-1, :-1] = (gated_sums * network.hidden_weights).sum(axis=0)
        optimizer.apply_gradient(gradient)
    return network


def _compute_logit_gradients(logits: FloatArray, targets: FloatArray) -> FloatArray:
    """Returns the gradient of each row's softmax cross-entropy with `targets`, with respect to `logits`."""
    exp_logits = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exp_logits * (targets.sum(axis=1) / exp_logits.sum(axis=1))[:, None] - targets


def _compute_whitening_matrix(rows: FloatArray) -> FloatArray:
    """Returns the square matrix that centers and decorrelates all columns of `rows` but the constant last."""
    sample = rows[:: len(rows) // 200_000 + 1, :-1].astype(float)
    mean, scale = sample.mean(axis=0), np.maximum(sample.std(axis=0), 1e-3)
    sample = (sample - mean) / scale
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    matrix = np.eye(rows.shape[1])
    matrix[:-1, :-1] = (axes / np.sqrt(variances + WHITENING_REGULARIZATION)) @ axes.T / scale[:, None]
    matrix[-1, :-1] = -mean @ matrix[:-1, :-1]
    return matrix.astype(np.float32)
