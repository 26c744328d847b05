"""Numerical tolerances."""

EPSILON = 1e-12  # a norm or a sum of weights below this is treated as 0
