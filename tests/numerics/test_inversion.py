"""Compares the blocked inversion with NumPy's."""

import numpy as np
import pytest

from tastegraph.numerics import inversion


@pytest.mark.parametrize("size", [1, 8, 16, 21])
def test_inverse_matches_numpy(size, monkeypatch):
    monkeypatch.setattr(inversion, "BLOCK_SIZE", 8)
    features = np.random.default_rng(0).random((30, size))
    matrix = features.T @ features
    expected = np.linalg.inv(matrix)
    inversion.invert_positive_definite(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-10)


def test_indefinite_matrix_is_rejected():
    with pytest.raises(np.linalg.LinAlgError):
        inversion.invert_positive_definite(np.array([[1.0, 2], [2, 1]]))
