# /// script
# requires-python = "==3.14.*"  # scikit-surprise has no wheel for 3.15
# dependencies = ["pandas>=3.1", "pyarrow>=20", "scikit-surprise==1.1.5"]
# ///
"""Surprise: its baseline, SVD and item-based KNNBaseline."""

import numpy as np
import pandas as pd
import surprise
from command_files import write_predictions

MAX_KNN_BUSINESSES = 5000  # it stores several businesses x businesses matrices


def predict(
    train: pd.DataFrame,
    pairs: pd.DataFrame,
    businesses: pd.DataFrame,
    algorithm: str = "baseline",
    user_penalty: float = 10,
    business_penalty: float = 5,
    rank: int = 10,
    penalty: float = 0.1,
    similarity: str = "msd",
    seed: int = 0,
) -> np.ndarray:
    """Fits `algorithm` ("baseline", "svd" or "knn") on `train`, and predicts the stars of `pairs`."""
    baseline_options = {"method": "als", "reg_u": user_penalty, "reg_i": business_penalty}
    if algorithm == "svd":
        model = surprise.SVD(rank, n_epochs=40, init_std_dev=0.03, reg_all=penalty, random_state=seed)
    elif algorithm == "knn" and train["business_id"].nunique() <= MAX_KNN_BUSINESSES:
        options = {"name": similarity, "user_based": False}
        model = surprise.KNNBaseline(sim_options=options, bsl_options=baseline_options, verbose=False)
    else:
        model = surprise.BaselineOnly(baseline_options, verbose=False)
    reader = surprise.Reader(rating_scale=(train["stars"].min(), train["stars"].max()))
    data = surprise.Dataset.load_from_df(train[["user_id", "business_id", "stars"]], reader)
    model.fit(data.build_full_trainset())
    queries = zip(pairs["user_id"], pairs["business_id"], strict=True)
    return np.array([model.predict(user, business).est for user, business in queries])


if __name__ == "__main__":
    write_predictions(predict)
