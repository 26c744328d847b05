"""Cornac's MF as a method (`predict`) and BPR as a ranker (`rank`); see examples/other-libraries.yaml.

Usage: cornac_models.py predict|rank TRAIN TEST PARAMS OUTPUT
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cornac.data import Dataset
from cornac.models import BPR, MF


def build_dataset(train: pd.DataFrame, seed: int) -> Dataset:
    rows = train[["user_id", "business_id", "stars"]].itertuples(index=False, name=None)
    return Dataset.from_uir(list(rows), seed=seed)


def predict_ratings(train: pd.DataFrame, test: pd.DataFrame, seed: int, **params) -> pd.DataFrame:
    """Predicts with `MF(**params)`. A pair with an unknown user or business gets the global mean."""
    data = build_dataset(train, seed)
    model = MF(seed=seed, **params).fit(data)
    fallback = ~(test["user_id"].isin(data.uid_map) & test["business_id"].isin(data.iid_map))
    predictions = [
        data.global_mean if is_cold else model.rate(data.uid_map[user], data.iid_map[business])
        for user, business, is_cold in zip(test["user_id"], test["business_id"], fallback, strict=True)
    ]
    return test.assign(prediction=np.array(predictions, float), fallback=fallback)


def rank_businesses(
    train: pd.DataFrame, test: pd.DataFrame, seed: int, list_length: int, candidates: list[str], **params
) -> pd.DataFrame:
    """Ranks with `BPR(**params)`. A user without a training rating gets the most popular businesses."""
    data = build_dataset(train, seed)
    model = BPR(seed=seed, **params).fit(data)
    business_ids, matrix, rows = np.array(data.item_ids), data.csr_matrix, []
    is_candidate, popularity = pd.Index(business_ids).isin(candidates), matrix.getnnz(axis=0)
    for user in test["user_id"]:
        is_eligible, scores = is_candidate.copy(), popularity
        if (user_index := data.uid_map.get(user)) is not None:
            is_eligible[matrix[user_index].indices], scores = False, model.score(user_index)
        businesses = business_ids[is_eligible][np.argsort(-scores[is_eligible], kind="stable")[:list_length]]
        rows += [(user, business, rank) for rank, business in enumerate(businesses, 1)]
    return pd.DataFrame(rows, columns=["user_id", "business_id", "rank"])


if __name__ == "__main__":
    task, train_file, test_file, params_file, output_file = sys.argv[1:]
    run_task = {"predict": predict_ratings, "rank": rank_businesses}[task]
    params = json.loads(Path(params_file).read_text())
    run_task(pd.read_parquet(train_file), pd.read_parquet(test_file), **params).to_parquet(output_file)
