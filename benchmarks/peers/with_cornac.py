# /// script
# requires-python = ">=3.15"
# dependencies = ["cornac==3.4.0", "pandas>=3.1", "pyarrow>=20"]
# ///
"""Cornac: its baseline and biased matrix factorization."""

import cornac
import numpy as np
import pandas as pd
from command_files import write_predictions


def predict(
    train: pd.DataFrame,
    pairs: pd.DataFrame,
    businesses: pd.DataFrame,
    rank: int = 10,
    epochs: int = 20,
    penalty: float = 0.1,
    seed: int = 0,
) -> np.ndarray:
    """Fits on `train` and returns the predicted stars of `pairs`. `rank=0` selects the bias model."""
    rows = list(train[["user_id", "business_id", "stars"]].itertuples(index=False, name=None))
    data = cornac.data.Dataset.from_uir(rows, seed=seed)
    params = {"max_iter": epochs, "learning_rate": 0.005, "lambda_reg": penalty, "seed": seed}
    model = (cornac.models.MF(k=rank, **params) if rank else cornac.models.BaselineOnly(**params)).fit(data)

    # Cornac's scorer returns the global mean for a cold-start business. Scoring from the parameters keeps
    # the user bias.
    users = pairs["user_id"].map(data.uid_map).fillna(-1).to_numpy(int)
    items = pairs["business_id"].map(data.iid_map).fillna(-1).to_numpy(int)
    values = model.global_mean + (users >= 0) * model.u_biases[users] + (items >= 0) * model.i_biases[items]
    if rank:
        values += ((users >= 0) & (items >= 0)) * (model.u_factors[users] * model.i_factors[items]).sum(
            axis=1
        )
    return values


if __name__ == "__main__":
    write_predictions(predict)
