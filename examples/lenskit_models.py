# /// script
# requires-python = ">=3.15"
# dependencies = ["lenskit==2026.4.0"]
# ///
"""LensKit's ALS as a method (`predict`) and as a ranker (`rank`); see examples/other-libraries.yaml.

Usage: lenskit_models.py predict|rank TRAIN TEST PARAMS OUTPUT
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lenskit import batch
from lenskit.als import BiasedMFScorer, ImplicitMFScorer
from lenskit.data import Dataset, ItemList, ItemListCollection, from_interactions_df
from lenskit.pipeline import predict_pipeline, topn_pipeline
from lenskit.training import TrainingOptions

LENSKIT_COLUMNS = {"business_id": "item_id", "stars": "rating"}


def build_dataset(train: pd.DataFrame) -> Dataset:
    return from_interactions_df(train[["user_id", "business_id", "stars"]].rename(columns=LENSKIT_COLUMNS))


def predict_ratings(train: pd.DataFrame, test: pd.DataFrame, seed: int, **params) -> pd.DataFrame:
    """Predicts with `BiasedMFScorer(**params)`. The pipeline falls back on biases for a cold start."""
    pipeline = predict_pipeline(BiasedMFScorer(**params))
    pipeline.train(build_dataset(train), TrainingOptions(rng=seed))
    pairs = test[["user_id", "business_id"]].rename(columns=LENSKIT_COLUMNS)
    predictions = batch.predict(pipeline, ItemListCollection.from_df(pairs, "user_id"), n_jobs=1).to_df()
    return predictions.rename(columns={"item_id": "business_id", "score": "prediction"})


def rank_businesses(
    train: pd.DataFrame, test: pd.DataFrame, seed: int, list_length: int, candidates: list[str], **params
) -> pd.DataFrame:
    """Ranks with `ImplicitMFScorer(**params)`. A user without a training rating gets the most popular."""
    pipeline = topn_pipeline(ImplicitMFScorer(**params))
    pipeline.train(build_dataset(train), TrainingOptions(rng=seed))
    by_popularity = (
        train["business_id"].value_counts()[candidates].sort_values(ascending=False, kind="stable")
    )
    histories, rows = train.groupby("user_id")["business_id"].agg(list), []
    for user in test["user_id"]:
        businesses = by_popularity.index.difference(histories.get(user, []), sort=False)
        if user in histories:
            items = ItemList(np.asarray(businesses))
            businesses = pipeline.run("recommender", query=user, items=items, n=list_length).ids()
        rows += [(user, business, rank) for rank, business in enumerate(businesses[:list_length], 1)]
    return pd.DataFrame(rows, columns=["user_id", "business_id", "rank"])


if __name__ == "__main__":
    task, train_file, test_file, params_file, output_file = sys.argv[1:]
    run_task = {"predict": predict_ratings, "rank": rank_businesses}[task]
    params = json.loads(Path(params_file).read_text())
    run_task(pd.read_parquet(train_file), pd.read_parquet(test_file), **params).to_parquet(output_file)
