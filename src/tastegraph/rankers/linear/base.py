"""The base class of linear filters: a polynomial of the Gram matrix, plus a low-rank matrix."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.products import should_use_jit
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.rankers.history import Histories
from tastegraph.rankers.lists import iter_batch_slices
from tastegraph.rankers.products import ScoreMatrix, SparseOperator, add_sparse, iter_block_slices
from tastegraph.rankers.variants import VariantRanker

TILE_COLUMN_COUNT = 1024  # of a batch's low-rank term, which stay in the CPU cache until they are added


class FilterRanker(VariantRanker):
    """Scores by `weights @ (c[0] P + c[1] P^2 + ... + left_factors_ @ right_factors_.T)`.

    P is the Gram matrix `interactions.T @ interactions`, and c is `coefficients_`.
    """

    def set_filter(
        self,
        interactions: csr_array,
        coefficients: Sequence[float],
        left_factors: FloatArray,
        right_factors: FloatArray,
    ) -> None:
        """Stores the terms of the filter.

        Args:
            interactions: The interaction matrix, of shape (n_users, n_businesses).
            coefficients: The coefficients of P, P^2, and so on. May be empty.
            left_factors: The left factor of the low-rank term, of shape (n_businesses, rank). Rank may be 0.
            right_factors: The right factor, of the same shape.
        """
        self.operators_ = (
            [SparseOperator(interactions.T.tocsr()), SparseOperator(interactions)]
            if len(coefficients)
            else []
        )
        self.coefficients_ = [float(value) for value in coefficients]
        self.left_factors_, self.right_factors_ = (
            np.ascontiguousarray(factors, interactions.dtype) for factors in (left_factors, right_factors)
        )

    def apply_filter(self, weights: csr_array, powers: FloatArray | None = None) -> FloatArray:
        """Returns the dense product of `weights` (n, n_businesses) and the filter.

        `powers` holds the products of `weights` with P, P^2, and so on, if the caller has them.
        """
        if not self.coefficients_:
            return weights @ self.left_factors_ @ self.right_factors_.T
        if powers is None:
            scores = np.empty(weights.shape, weights.dtype)
            self._apply_polynomial(self.coefficients_, weights, scores)
        else:
            scores = np.tensordot(np.array(self.coefficients_, powers.dtype), powers, 1)
        if self.left_factors_.size:
            user_factors = weights @ self.left_factors_
            for columns in iter_row_slices(scores.shape[1], TILE_COLUMN_COUNT):
                scores[:, columns] += user_factors @ self.right_factors_[columns].T
        return scores

    def iter_variant_scores(self, variants: Sequence[Self], histories: Histories) -> Iterator[FloatArray]:
        """Multiplies the weights of `histories` by each power of P once, for all `variants`."""
        weights = self.build_weight_matrix(histories, self.left_factors_.dtype)
        powers = np.empty((len(self.coefficients_), *weights.shape), weights.dtype)
        for index, power in enumerate(powers):
            self._apply_polynomial([0.0] * index + [1.0], weights, power)
        return (variant.apply_filter(weights, powers) for variant in variants)

    def _apply_polynomial(self, coefficients: Sequence[float], weights: csr_array, out: FloatArray) -> None:
        if len(coefficients) > 1 and should_use_jit(self.operators_[0].matrix, len(out)):
            for rows in iter_block_slices(len(out), out.dtype):  # dense terms stay in the CPU cache
                self._apply_to_block(coefficients, weights[rows], out[rows])
        else:
            self._apply_to_block(coefficients, weights, out)

    def _apply_to_block(self, coefficients: Sequence[float], weights: csr_array, out: FloatArray) -> None:
        to_users, to_businesses = self.operators_
        user_scores, accumulator = to_users.multiply(weights), None
        for coefficient in coefficients[::-1]:  # Horner's rule, in user space
            accumulator = _add_scaled(
                coefficient,
                user_scores,
                None if accumulator is None else to_users.multiply(to_businesses.multiply(accumulator)),
            )
        to_businesses.multiply_dense(accumulator, out)

    def score_histories(self, histories: Histories) -> FloatArray:
        """Applies the filter to the weight matrix of `histories`."""
        return self.apply_filter(self.build_weight_matrix(histories, self.left_factors_.dtype))

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Applies the filter to each rating of `history` separately, and selects the columns `businesses`."""
        weights = self.compute_weights(history).astype(self.left_factors_.dtype)
        rating_count, business_count = len(weights), history.stars.shape[1]
        single_rating_rows = csr_array(
            (weights, history.stars.indices, np.arange(rating_count + 1)), (rating_count, business_count)
        )
        return np.vstack(
            [
                self.apply_filter(single_rating_rows[rows])[:, businesses]
                for rows in iter_batch_slices(rating_count, business_count)
            ]
        )


def _add_scaled(coefficient: float, term: ScoreMatrix, accumulator: ScoreMatrix | None) -> ScoreMatrix:
    """Returns `accumulator + coefficient * term`, and may overwrite `accumulator`."""
    if accumulator is None:
        return coefficient * term
    if coefficient and isinstance(term, csr_array) and isinstance(accumulator, np.ndarray):
        add_sparse(accumulator, coefficient * term)
    elif coefficient:
        accumulator += coefficient * term
    return accumulator
