"""The public decorator for the numba kernels of a user's model."""

from tastegraph.numerics.jit import jit_kernel as compiled

__all__ = ["compiled"]
