"""Batch computation of the recommendation lists of all users."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from tastegraph.numerics.arrays import IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.history import HistoryRanker
from tastegraph.rankers.lists import compute_validated_scores
from tastegraph.recommend.recommender import Recommender
from tastegraph.recommend.selection import select_lists

RECOMMENDATIONS_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("rank", pa.int32()),
        ("business_id", pa.string()),
        ("predicted_stars", pa.float64()),
    ]
)
USERS_PER_ROW_GROUP = 50_000
SCORES_PER_BATCH = 1_600_000  # larger batches are slower, because of memory allocation


def write_all_lists(path: Path, recommender: Recommender, top: int) -> None:
    """Writes up to `top` recommendations per user of `recommender` to the Parquet file `path`."""
    lists = compute_all_lists(recommender, top)
    business_ids = pa.array(recommender.catalog.ids)
    with pq.ParquetWriter(path, RECOMMENDATIONS_SCHEMA) as writer:
        for users in iter_row_slices(len(lists), USERS_PER_ROW_GROUP):
            stars = recommender.predict_stars(recommender.histories[users], lists[users])
            rows, list_indices = np.nonzero(lists[users] != PADDING_INDEX)
            columns = [
                pa.array(recommender.user_ids[users]).take(rows),
                list_indices + 1,
                business_ids.take(lists[users][rows, list_indices]),
                pa.array(stars[rows, list_indices], from_pandas=True),
            ]
            writer.write_table(pa.table(columns, RECOMMENDATIONS_SCHEMA.names).cast(RECOMMENDATIONS_SCHEMA))


def compute_all_lists(recommender: Recommender, top: int) -> IndexArray:
    """Computes every user's list of up to `top` businesses, equal to that of a single-user request.

    Returns:
        Business codes of shape (n_users, min(top, n_businesses)), padded with `PADDING_INDEX`.
    """
    catalog, histories, ranker = recommender.catalog, recommender.histories, recommender.ranker
    representatives = np.arange(histories.shape[0], dtype=np.int32)
    if isinstance(ranker, HistoryRanker):
        ranker = ranker.precompute_for_batch()
        single_rating_users, first_users = _group_single_rating_users(ranker)
        representatives[single_rating_users] = first_users
    scored_users = np.unique(representatives)
    # Histories of similar length are faster to score in one batch.
    scored_users = scored_users[np.argsort(np.diff(histories.indptr)[scored_users], kind="stable")]
    lists = np.full((len(representatives), min(top, len(catalog.ids))), PADDING_INDEX, np.int32)
    upper_bounds = np.where(catalog.candidate_mask, np.inf, -np.inf).astype(np.float32)
    with tqdm(None, "recommend_all", len(scored_users), unit="list", delay=20, mininterval=10) as progress:

        def fill_lists(users: IndexArray) -> None:
            scores = compute_validated_scores(ranker, users, len(catalog.ids))
            np.minimum(scores, upper_bounds, out=scores)
            lists[users] = select_lists(scores, lists.shape[1], catalog, histories[users])
            progress.update(len(users))

        batch_size = max(SCORES_PER_BATCH // len(catalog.ids), 1)
        map_parallel(fill_lists, np.split(scored_users, range(batch_size, len(scored_users), batch_size)))
    return lists[representatives]


def _group_single_rating_users(ranker: HistoryRanker) -> tuple[IndexArray, IndexArray]:
    """Groups the users with exactly one rating, who are the majority, so that each group is scored once.

    Returns:
        The codes of those users, and for each the code of the first user with an identical history.
    """
    single_rating_users = np.flatnonzero(np.diff(ranker.histories_.indptr) == 1).astype(np.int32)
    histories = ranker.get_user_histories(single_rating_users)
    key_columns = [histories.stars.indices, histories.stars.data]
    if ranker.uses_absolute_dates and histories.days is not None:
        key_columns.append(histories.days)
    _, first_indices, groups = np.unique(
        np.column_stack(key_columns), axis=0, return_index=True, return_inverse=True
    )
    return single_rating_users, single_rating_users[first_indices][groups]
