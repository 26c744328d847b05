"""The tokenized reviews of a set of ratings."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from tastegraph.numerics.arrays import IndexArray

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False)
class ReviewTokens:
    """One sequence of terms per rating. Indexing with rows selects ratings, and copies no token.

    `codes` and `terms` are storage that all folds share, so they also cover held-out reviews. Only the ranges
    from `starts` to `stops` may be read, and no result may depend on the value of a code:
    `vocabulary.build_vocabulary` assigns indices that depend only on these ratings.

    Attributes:
        starts: The offset in `codes` of each rating's first token, shape (n_ratings,).
        stops: The offset after its last token, shape (n_ratings,). Without text, it equals the start.
        codes: The concatenated tokens, as indices into `terms`.
        terms: The string of each code.
    """

    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    codes: IndexArray
    terms: pa.Array

    @classmethod
    def from_counts(cls, token_counts: NDArray[np.int64], codes: IndexArray, terms: pa.Array) -> Self:
        """Returns the consecutive sequences in `codes` that have the lengths `token_counts`."""
        stops = np.cumsum(token_counts)
        return cls(stops - token_counts, stops, codes, terms)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: NDArray[Any]) -> ReviewTokens:
        return replace(self, starts=self.starts[rows], stops=self.stops[rows])

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The token count of each rating, shape (n_ratings,)."""
        return self.stops - self.starts

    def get_terms(self, row: int) -> list[str]:
        """Returns the terms of the rating at `row`, in order."""
        return self.terms.take(self.codes[self.starts[row] : self.stops[row]]).to_pylist()
