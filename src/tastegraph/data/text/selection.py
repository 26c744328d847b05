"""Selects the reviews of a study from the extracted texts, and builds their `Corpus`."""

from collections.abc import Collection, Iterable
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tastegraph.data import schema
from tastegraph.data.indexing import factorize_ids, get_days, get_time_column
from tastegraph.data.text.corpus import Corpus
from tastegraph.data.text.encoding import encode_texts
from tastegraph.data.text.reading import TextFile, iter_texts
from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.numerics.indices import encode_pairs


def select_reviews(index: pa.Table, file: TextFile, rating_tables: Iterable[pa.Table]) -> pa.Table:
    """Returns the rows of `index` whose (user, business) pair is rated, in the order of `file`.

    All reviews of a pair are candidates, because the one that a fold keeps depends on its cutoff date. Among
    those with equal day and stars, the filter keeps the latest, and so does this function. A remaining tie is
    resolved by the text, so that the order of the input has no effect.

    Args:
        index: The result of `extract_texts`.
        file: The file that `index` describes.
        rating_tables: Tables with the columns user_id and business_id.
    """
    if not index.num_rows:
        return index
    pairs = pa.concat_tables(table.select(["user_id", "business_id"]) for table in rating_tables)
    review_codes, pair_codes = [], []
    for column in pairs.column_names:
        codes, unique_ids = factorize_ids(pairs[column])
        pair_codes.append(codes)
        review_codes.append(pc.index_in(index[column], unique_ids).fill_null(-1).to_numpy())
    pair_keys = encode_pairs(*review_codes)
    is_rated = pc.is_in(pair_keys, pa.array(encode_pairs(*pair_codes))).to_numpy(zero_copy_only=False)
    index, pair_keys = index.filter(is_rated), pair_keys[is_rated]
    _, pair_indices, review_counts = np.unique(pair_keys, return_inverse=True, return_counts=True)
    is_repeat = review_counts[pair_indices] > 1
    latest_repeats = _select_latest(index.filter(is_repeat), pair_keys[is_repeat], file)
    selected = pa.concat_tables([index.filter(~is_repeat), latest_repeats])
    return selected.filter(selected[schema.TEXT_ROW.name].is_valid()).sort_by(schema.TEXT_ROW.name)


def _select_latest(reviews: pa.Table, pair_keys: NDArray[np.int64], file: TextFile) -> pa.Table:
    """Returns the last of `reviews` by time and text, for each combination of pair, day and stars."""
    if not reviews.num_rows:
        return reviews
    times = reviews[get_time_column(reviews)].cast(pa.int64()).fill_null(0).to_numpy()
    days = get_days(reviews)
    group_keys = np.column_stack(
        [
            pair_keys,
            np.zeros_like(times) if days is None else days.view(np.int64),
            reviews["stars"].fill_null(0).to_numpy().view(np.int64),
        ]
    )
    _, groups, group_sizes = np.unique(group_keys, axis=0, return_inverse=True, return_counts=True)
    text_rows = reviews[schema.TEXT_ROW.name].fill_null(-1).to_numpy()
    tied_rows = np.flatnonzero((group_sizes[groups] > 1) & (text_rows >= 0))
    tied_rows = tied_rows[np.argsort(text_rows[tied_rows])]
    text_ranks = np.zeros(len(times), np.uint64)
    text_ranks[tied_rows] = pc.rank(pa.chunked_array(iter_texts(file, text_rows[tied_rows]), pa.string()))
    return reviews.take(np.lexsort([text_ranks, times, groups])[np.cumsum(group_sizes) - 1])


def iter_review_texts(reviews: pa.Table, file: TextFile) -> Iterable[pa.StringArray]:
    """Yields batches of the texts of `reviews`, which is a result of `select_reviews` for `file`."""
    return iter_texts(file, reviews[schema.TEXT_ROW.name].to_numpy())


def read_review_texts(reviews: pa.Table, file: TextFile) -> NDArray[Any]:
    """Returns the trimmed texts of `reviews` as strings, shape (n_reviews,); see `iter_review_texts`."""
    batches = map(pc.utf8_trim_whitespace, iter_review_texts(reviews, file))
    return pa.chunked_array(batches, pa.string()).to_numpy()


def build_corpus(reviews: pa.Table, file: TextFile, required_tables: Collection[str]) -> Corpus:
    """Builds the corpus of `reviews` in memory, with the "tokens" and "texts" among `required_tables`."""
    tokens = None
    if "tokens" in required_tables:
        token_counts, terms = encode_texts(iter_review_texts(reviews, file), output := BytesIO())
        tokens = ReviewTokens.from_counts(token_counts, np.frombuffer(output.getvalue(), np.int32), terms)
    return Corpus(reviews, tokens, read_review_texts(reviews, file) if "texts" in required_tables else None)
