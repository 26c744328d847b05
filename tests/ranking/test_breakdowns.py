"""The scores of each user and of each group, against a recomputation from the API's lists."""

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split


def test_user_scores_and_breakdowns_match_lists():
    rng = np.random.default_rng(0)
    users, businesses = np.nonzero(rng.random((90, 40)) < rng.random((90, 1)) / np.arange(1, 41) ** 0.3)
    frame = pd.DataFrame(
        {"user_id": users, "business_id": businesses, "stars": rng.integers(2, 6, len(users))}
    )
    data = api.from_frame(frame)
    results = api.cross_validate_rankers("popularity", data, folds=2, metrics=["average_popularity", "gini"])
    keys, relevant_frames, popularity = ["fold", "user_id"], [], []
    for fold, pairs in data.build_folds(Split(folds=2), 0).test_pairs.to_pandas().groupby("fold"):
        ratings = data.to_frame().merge(pairs, how="left")
        train, lists = ratings[ratings.fold.isna()], results.lists[results.lists.fold == fold]
        counts = train.groupby("business_id").size().sort_values(kind="stable")
        popularity.append(lists.business_id.map(counts).groupby(lists.user_id).mean())
        relevant = ratings.dropna(subset="fold").query("stars >= 4").merge(lists, how="left")
        relevant_frames.append(
            relevant.assign(
                hit=relevant["rank"].notna(),
                is_head=relevant.business_id.isin(counts.index[int(0.8 * len(counts)) :]),
                user_ratings=relevant.user_id.map(train.user_id.value_counts()).fillna(0),
            )
        )
    relevant = pd.concat(relevant_frames)
    expected = relevant.groupby(keys).agg(
        recall=("hit", "mean"), relevant_ratings=("hit", "size"), user_ratings=("user_ratings", "first")
    )
    assert results.users[expected.columns].to_numpy() == pytest.approx(expected.to_numpy())
    assert list(results.users.average_popularity) == pytest.approx(list(pd.concat(popularity)))
    assert results.users.groupby("fold").ndcg.mean().mean() == pytest.approx(results.metrics.ndcg.item())

    groups = results.breakdowns.set_index("group")
    recalls = {"3-9": expected.recall[expected.user_ratings.between(3, 9)]}
    for group, is_head in (("head", True), ("tail", False)):
        recalls[group] = relevant[relevant.is_head == is_head].groupby(keys).hit.mean()
    for group, values in recalls.items():
        assert (groups.lists[group], groups.recall[group]) == pytest.approx((len(values), values.mean()))
    assert groups.lists[groups.by == "user_ratings"].sum() == len(expected)
    assert "gini" not in groups and np.isnan(groups.average_popularity["head"])
