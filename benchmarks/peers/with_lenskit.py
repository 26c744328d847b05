# /// script
# requires-python = ">=3.15"
# dependencies = ["lenskit==2026.4.0"]
# ///
"""LensKit: its bias model and biased matrix factorization by ALS, which falls back on the bias model."""

import numpy as np
import pandas as pd
from command_files import write_predictions
from lenskit.als import BiasedMFScorer
from lenskit.basic import BiasModel
from lenskit.data import from_interactions_df
from lenskit.training import TrainingOptions


def predict(
    train: pd.DataFrame,
    pairs: pd.DataFrame,
    businesses: pd.DataFrame,
    rank: int = 16,
    penalty: float = 0.1,
    user_damping: float = 5,
    business_damping: float = 5,
    epochs: int = 10,
    seed: int = 0,
) -> np.ndarray:
    """Fits on `train` and returns the predicted stars of `pairs`. `rank=0` selects the bias model."""
    names = {"user_id": "user_id", "business_id": "item_id", "stars": "rating"}
    data = from_interactions_df(train[list(names)].rename(columns=names))
    damping = {"user": user_damping, "item": business_damping}
    if rank:
        model = BiasedMFScorer(embedding_size=rank, epochs=epochs, regularization=penalty, damping=damping)
        model.train(data, TrainingOptions(rng=seed))
        bias = model.bias
    else:
        bias = BiasModel.learn(data, damping)

    # The formula of LensKit's scorers, vectorized over users.
    users = data.users.numbers(pairs["user_id"].to_numpy(), missing="negative")
    items = data.items.numbers(pairs["business_id"].to_numpy(), missing="negative")
    values = (
        bias.global_bias + (users >= 0) * bias.user_biases[users] + (items >= 0) * bias.item_biases[items]
    )
    if rank:
        products = (model.user_embeddings[users] * model.item_embeddings[items]).sum(axis=1)
        values += ((users >= 0) & (items >= 0)) * products
    return values


if __name__ == "__main__":
    write_predictions(predict)
