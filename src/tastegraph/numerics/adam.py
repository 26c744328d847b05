"""The Adam optimizer (Kingma and Ba, 2015). This module does not load numba."""

from typing import Any

import numpy as np

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.row_blocks import map_row_blocks

EPSILON = 1e-9


def compute_adam_update(
    first_moment: Any, second_moment: Any, gradient: Any, step_size: Any, constants: tuple[Any, Any, Any, Any]
) -> tuple[Any, Any, Any]:
    """Returns the two new moments, and the update to subtract from the parameters.

    The moments and `gradient` are arrays of one shape, and then the moments change in place, or scalars in a
    kernel that inlines this function. `step_size` includes the bias correction. `constants` are 1 - beta1,
    1 - beta2, epsilon, and a term added to the squared gradient to avoid denormal numbers.
    """
    first_rate, second_rate, epsilon, denormal_guard = constants
    first_moment += first_rate * (gradient - first_moment)
    second_moment += second_rate * (gradient * gradient + denormal_guard - second_moment)
    return first_moment, second_moment, step_size * first_moment / (np.sqrt(second_moment) + epsilon)


class AdamW:
    """Adam with decoupled weight decay, which updates `parameters` in place.

    The learning rate falls linearly to 0 over the second half of the `step_count` steps.
    """

    def __init__(
        self,
        parameters: FloatArray,
        learning_rate: float,
        step_count: int,
        weight_decay: float,
        betas: tuple[float, float] = (0.9, 0.99),
    ) -> None:
        self.parameters, self.learning_rate, self.step_count = parameters, learning_rate, step_count
        self.weight_decay, self.betas = weight_decay, betas
        self._moments = np.zeros_like(parameters), np.zeros_like(parameters)
        self._step = 0

    def apply_gradient(self, gradient: FloatArray) -> None:
        """Takes one step. `gradient` has the shape of `parameters`."""
        self._step += 1
        beta1, beta2 = self.betas
        step_size = self.learning_rate * min(1, 2 * (1 - self._step / (self.step_count + 1)))
        decay_factor = 1 - step_size * self.weight_decay
        step_size *= (1 - beta2**self._step) ** 0.5 / (1 - beta1**self._step)
        constants = 1 - beta1, 1 - beta2, EPSILON, 0.0

        def update_block(
            parameters: FloatArray, first: FloatArray, second: FloatArray, block: FloatArray
        ) -> None:
            parameters *= decay_factor
            parameters -= compute_adam_update(first, second, block, step_size, constants)[2]

        map_row_blocks(update_block, self.parameters, *self._moments, gradient)
