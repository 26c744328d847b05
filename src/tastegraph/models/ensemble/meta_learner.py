"""The meta-learner of a stack: small multilayer perceptrons that predict the residuals of the blend."""

from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from tastegraph.numerics.adam import compute_adam_update
from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.numerics.simd import (
    keep_where_positive,
    load_vector,
    make_zero_vector,
    store_vector,
    sum_lanes,
)

MIN_TRAINING_ROWS = 1000  # with fewer training rows, the predicted residual is 0
MAX_Z_SCORE = 5  # standardized features are clipped to this magnitude
NETWORK_COUNT, HIDDEN_UNITS, EPOCHS = 2, 48, 8
LEARNING_RATE = 0.0015
# The bound of the uniform initialization of each array of `MLPParameters`. Training would have to undo larger
# initial values.
INITIAL_SCALES = (0.08, 0.035, 0.2, 0)
WEIGHT_DECAY_ROWS = 2500  # the weight decay is (WEIGHT_DECAY_ROWS / row count) ** 2
BLOCK_SIZE = 1024  # rows that are standardized together; they fit the CPU cache


class MLPParameters(NamedTuple):
    """The parameters of one network with HIDDEN_UNITS hidden units and one output."""

    hidden_weights: np.ndarray  # (features, units)
    output_weights: np.ndarray
    hidden_biases: np.ndarray
    output_bias: np.ndarray  # (1,)

    @classmethod
    def from_flat_array(cls, flat_parameters: np.ndarray) -> Self:
        """Returns views of `flat_parameters`, so that one optimizer step updates all parameters."""
        rows = flat_parameters[:-1].reshape(-1, HIDDEN_UNITS)
        return cls(rows[:-2], rows[-2], rows[-1], flat_parameters[-1:])


class MetaLearner:
    """Averages multilayer perceptrons with one hidden ReLU layer. `seed` sets initialization and batches.

    The weight decay grows as the training set shrinks, so that little data gives a small correction.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, features: np.ndarray, residuals: FloatArray) -> Self:
        """Fits the networks to `residuals` (n,), in stars, from the float32 `features` (features, n)."""
        self.minima_, self.maxima_ = features.min(axis=1), features.max(axis=1)
        self.means_ = features.mean(axis=1).clip(self.minima_, self.maxima_)  # exact for a constant feature
        scales = np.array(
            [np.sqrt(np.mean((row - mean) ** 2)) for row, mean in zip(features, self.means_, strict=True)]
        )
        self.scales_ = np.where(scales > 0, scales, 1)
        self.target_scale_ = float(residuals.std())
        self.networks_: list[MLPParameters] = []
        if len(residuals) >= MIN_TRAINING_ROWS and self.target_scale_ > 0:
            z_scores = np.empty(features.shape[::-1], np.float32)
            target, rng = np.empty(len(residuals), np.float32), np.random.default_rng(self.seed)
            # The rows are shuffled once, so that each batch is a slice.
            shuffled_rows = rng.permutation(len(residuals))
            target[shuffled_rows] = residuals / self.target_scale_

            def standardize_rows(rows: slice) -> None:
                z_scores[shuffled_rows[rows]] = self._standardize_features(features[:, rows])

            map_parallel(standardize_rows, iter_row_slices(len(residuals), BLOCK_SIZE))
            generators = rng.spawn(NETWORK_COUNT)
            self.networks_ = map_parallel(lambda rng: _train_network(z_scores, target, rng), generators)
        return self

    def predict(self, features: np.ndarray) -> FloatArray:
        """Returns the predicted residuals (n,), in stars, for the float32 `features` (features, n)."""
        outputs = np.zeros(features.shape[1])

        def predict_rows(rows: slice) -> None:
            z_scores = self._standardize_features(features[:, rows])
            for network in self.networks_:
                _add_outputs(network, z_scores, outputs[rows])

        map_parallel(predict_rows, iter_row_slices(len(outputs), BLOCK_SIZE))
        return outputs * (self.target_scale_ / NETWORK_COUNT)

    def _standardize_features(self, features: np.ndarray) -> np.ndarray:
        """Returns z-scores (n, features), clipped to the training range to prevent extrapolation."""
        lower, upper = (
            ((bound - self.means_) / self.scales_).clip(-MAX_Z_SCORE, MAX_Z_SCORE)[:, None]
            for bound in (self.minima_, self.maxima_)
        )
        z_scores = features - self.means_[:, None]
        z_scores /= self.scales_[:, None]
        return np.ascontiguousarray(z_scores.clip(lower, upper, out=z_scores).T)


def _train_network(z_scores: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> MLPParameters:
    """Fits a network to `target` (n,) from `z_scores` (n, features), by Adam on the squared error.

    The parameters are averaged over the last two thirds of the steps, to reduce the gradient noise. At this
    batch size, scikit-learn's MLPRegressor spends most of its time in per-step overhead.
    """
    row_count, feature_count = z_scores.shape
    flat_parameters = rng.uniform(-1, 1, (feature_count + 2) * HIDDEN_UNITS + 1).astype(np.float32)
    gradient, weight_decay, first_moment, second_moment, parameter_sum = np.zeros(
        (5, len(flat_parameters)), np.float32
    )
    network, gradients = map(MLPParameters.from_flat_array, (flat_parameters, gradient))
    for array, scale in zip(network, INITIAL_SCALES, strict=True):
        array *= scale
    for weights in MLPParameters.from_flat_array(weight_decay)[:2]:
        weights[:] = (WEIGHT_DECAY_ROWS / row_count) ** 2
    batch_count = max(100, row_count // 512)
    burn_in_steps = EPOCHS * batch_count // 3
    bounds = list(pairwise(np.linspace(0, row_count, batch_count + 1, dtype=int).tolist()))
    epochs = (rng.permutation(batch_count).tolist() for _ in range(EPOCHS))
    for step, batch_index in enumerate(chain.from_iterable(epochs), 1):
        batch = slice(*bounds[batch_index])
        inputs = z_scores[batch]
        hidden = inputs @ network.hidden_weights
        _compute_gradients(network, hidden, target[batch], gradients)
        np.matmul(inputs.T, hidden, out=gradients.hidden_weights)
        _apply_adam_step(flat_parameters, gradient, weight_decay, first_moment, second_moment, step)
        if step > burn_in_steps:
            parameter_sum += flat_parameters
    return MLPParameters.from_flat_array(parameter_sum / np.float32(EPOCHS * batch_count - burn_in_steps))


@jit_nonallocating
def _compute_gradients(
    network: MLPParameters, hidden: np.ndarray, target: np.ndarray, gradients: MLPParameters
) -> None:
    """Computes the gradients of half the mean squared error of one batch.

    Args:
        network: The current parameters.
        hidden: On entry, the inputs times the hidden weights (batch, units). On return, the gradient with
            respect to them.
        target: The standardized residuals (batch,).
        gradients: Output. Every array but `hidden_weights` is written.
    """
    weights = load_vector(network.output_weights, (0,), HIDDEN_UNITS)
    biases = load_vector(network.hidden_biases, (0,), HIDDEN_UNITS)
    weight_gradients = bias_gradients = make_zero_vector(hidden, HIDDEN_UNITS)
    error_sum, row_weight = np.float32(0), np.float32(1 / len(target))
    for row in range(len(target)):
        inputs = load_vector(hidden, (row, 0), HIDDEN_UNITS) + biases
        activations = keep_where_positive(inputs, inputs)
        error = (network.output_bias[0] + sum_lanes(activations * weights) - target[row]) * row_weight
        gradient = keep_where_positive(weights * error, inputs)
        store_vector(hidden, (row, 0), gradient)
        weight_gradients += activations * error
        bias_gradients += gradient
        error_sum += error
    store_vector(gradients.output_weights, (0,), weight_gradients)
    store_vector(gradients.hidden_biases, (0,), bias_gradients)
    gradients.output_bias[0] = error_sum


_compute_adam_update = jit_inline(compute_adam_update)


@jit_nonallocating
def _apply_adam_step(
    flat_parameters: np.ndarray,
    gradient: np.ndarray,
    weight_decay: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    step: int,
) -> None:
    """Applies one Adam step, with betas (0.9, 0.999), in place. All arrays have the same shape.

    Args:
        flat_parameters: The parameters to update.
        gradient: The gradient of the loss.
        weight_decay: The L2 coefficient of each parameter.
        first_moment: The moving average of the gradient.
        second_moment: The moving average of the squared gradient.
        step: The step number, from 1.
    """
    step_size = np.float32(LEARNING_RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    constants = np.float32(0.1), np.float32(0.001), np.float32(1e-8), np.float32(1e-20)
    for index in range(len(flat_parameters)):
        # The constant avoids denormal numbers, which are slow.
        decayed_gradient = gradient[index] + weight_decay[index] * flat_parameters[index] + np.float32(1e-15)
        first_moment[index], second_moment[index], update = _compute_adam_update(
            first_moment[index], second_moment[index], decayed_gradient, step_size, constants
        )
        flat_parameters[index] -= update


@jit_nonallocating
def _add_outputs(network: MLPParameters, z_scores: np.ndarray, outputs: FloatArray) -> None:
    """Adds the output of `network` for `z_scores` (n, features) to `outputs` (n,).

    Unlike with a BLAS product, the result of a row is bitwise independent of the other rows.
    """
    weights = load_vector(network.output_weights, (0,), HIDDEN_UNITS)
    for row in range(len(outputs)):
        inputs = load_vector(network.hidden_biases, (0,), HIDDEN_UNITS)
        for feature in range(z_scores.shape[1]):
            inputs += load_vector(network.hidden_weights, (feature, 0), HIDDEN_UNITS) * z_scores[row, feature]
        outputs[row] += network.output_bias[0] + sum_lanes(keep_where_positive(inputs, inputs) * weights)
