"""Runs Cornac's HFT on the fold that `benchmarks/review_text.py PATH export` wrote to DIRECTORY.

    ~/peers/bin/python benchmarks/peers/time_hft.py DIRECTORY --max-seconds 480

It prints the CPU seconds and the test RMSE after each iteration, and stops at the time limit.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cornac.data import Dataset, TextModality
from cornac.models import HFT
from cornac.models.hft.hft import Model

VOCABULARY_SIZE = 8000  # Cornac's default


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--max-seconds", type=float, default=480)
    parser.add_argument("--lambda-text", type=float, default=0.1)
    parser.add_argument("--l2-reg", type=float, default=0.001)
    arguments = parser.parse_args()
    train, test = (pd.read_parquet(arguments.directory / f"{name}.parquet") for name in ("train", "test"))
    dataset = Dataset.from_uir(list(train[["user", "business", "stars"]].itertuples(index=False)), seed=0)
    documents = train.groupby("business").text.agg(" ".join)
    modality = TextModality(
        corpus=documents.tolist(), ids=documents.index.tolist(), max_vocab=VOCABULARY_SIZE
    )
    dataset.add_modalities(item_text=modality.build(id_map=dataset.iid_map))
    test = test[test.user.isin(dataset.uid_map) & test.business.isin(dataset.iid_map)]
    users, businesses = test.user.map(dataset.uid_map), test.business.map(dataset.iid_map)
    print(f"{len(test):,} test ratings")
    update_params, start_seconds = Model.update_params, time.process_time()

    def update_and_score(model: Model, **keywords: object) -> float:
        loss = update_params(model, **keywords)
        mean, user_biases, business_biases, user_factors, business_factors = model.get_parameter()
        values = mean + user_biases[users] + business_biases[businesses]
        values += np.vecdot(user_factors[users], business_factors[businesses])
        rmse = np.sqrt(np.mean((values.clip(1, 5) - test.stars) ** 2))
        print(f"{(seconds := time.process_time() - start_seconds):.1f} s, RMSE {rmse:.4f}", flush=True)
        if seconds > arguments.max_seconds:
            raise SystemExit
        return loss

    Model.update_params = update_and_score
    HFT(
        lambda_text=arguments.lambda_text,
        l2_reg=arguments.l2_reg,
        vocab_size=VOCABULARY_SIZE,
        verbose=False,
        seed=0,
    ).fit(dataset)


if __name__ == "__main__":
    main()
