"""Links review texts to ratings by the key (user, business, day, stars)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tastegraph.data.indexing import factorize_ids, get_days
from tastegraph.data.ratings import Ratings
from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.numerics.indices import encode_pairs


@dataclass(frozen=True, eq=False)
class Corpus:
    """The reviews of a study, including the test reviews. A model receives only those of its ratings.

    Attributes:
        reviews: The columns of `schema.REVIEWS`, with one row per key; see `selection.select_reviews`.
        tokens: The tokens of each row of `reviews`, if an estimator requires them.
        texts: The text of each row of `reviews`, if an estimator requires it.
    """

    reviews: pa.Table
    tokens: ReviewTokens | None = None
    texts: NDArray[Any] | None = None

    def attach_text(self, train: Ratings) -> Ratings:
        """Returns `train` with its `tokens` and `texts`. Each stays None if no rating of `train` has any."""
        if not self.reviews.num_rows:
            return train
        rows = self._find_review_rows(train)
        has_review, tokens, texts = rows >= 0, None, None
        if self.tokens is not None:
            tokens = self.tokens[rows]
            tokens = replace(tokens, stops=np.where(has_review, tokens.stops, tokens.starts))
        if self.texts is not None:
            texts = np.where(has_review, self.texts[rows], "")
        return replace(
            train,
            tokens=tokens if tokens is not None and tokens.lengths.any() else None,
            texts=texts if texts is not None and any(texts) else None,
        )

    @cached_property
    def _factorized_ids(self) -> list[tuple[NDArray[np.int32], pa.Array]]:
        return [factorize_ids(self.reviews[column]) for column in ("user_id", "business_id")]

    def _find_review_rows(self, ratings: Ratings) -> NDArray[np.intp]:
        """Returns the row in `reviews` of each rating, or -1 if there is none. Shape (n_ratings,)."""
        users, businesses = (
            pc.index_in(unique_ids, pa.array(ids, pa.string())).fill_null(-1).to_numpy()[codes]
            for (codes, unique_ids), ids in zip(
                self._factorized_ids, (ratings.user_ids, ratings.business_ids), strict=True
            )
        )
        rating_keys, review_keys = (
            encode_pairs(ratings.users, ratings.businesses),
            encode_pairs(users, businesses),
        )
        rating_rows = np.searchsorted(rating_keys, review_keys).clip(max=len(ratings) - 1)
        is_match = rating_keys[rating_rows] == review_keys
        if ratings.has_stars:
            is_match &= ratings.stars[rating_rows] == self.reviews["stars"].to_numpy()
        if ratings.dates is not None:
            is_match &= ratings.dates[rating_rows] == get_days(self.reviews)
        rows = np.full(len(ratings), -1)
        rows[rating_rows[is_match]] = np.flatnonzero(is_match)
        return rows
