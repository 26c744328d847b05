"""Times one peer on one fold, for benchmarks/speed. Prints CPU seconds and RMSE as JSON.

    PEERS/bin/python time_predictions.py prepare_cornac_knn DIRECTORY '{"similarity": "pearson"}'

Each `prepare_*` function builds the peer's dataset, which is not timed, and returns the function to time.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

TimedFunction = Callable[[], np.ndarray]
COLUMNS = ["user_id", "business_id", "stars"]
MEMORY_LIMIT_BYTES = 12 << 30
MAX_NEIGHBORS = 2000  # the papers' methods have no neighborhood size limit


def prepare_surprise_knn(train: pd.DataFrame, pairs: pd.DataFrame, similarity: str) -> TimedFunction:
    import surprise

    data = surprise.Dataset.load_from_df(train[COLUMNS], surprise.Reader()).build_full_trainset()
    queries = list(zip(pairs["user_id"], pairs["business_id"], strict=True))

    def predict_pairs() -> np.ndarray:
        model = surprise.KNNWithMeans(MAX_NEIGHBORS, sim_options={"name": similarity}, verbose=False).fit(
            data
        )
        return np.array([model.predict(*pair).est for pair in queries])

    return predict_pairs


def prepare_cornac_knn(train: pd.DataFrame, pairs: pd.DataFrame, similarity: str) -> TimedFunction:
    import cornac

    data = cornac.data.Dataset.from_uir(list(train[COLUMNS].itertuples(index=False, name=None)), seed=0)
    users = pairs["user_id"].map(data.uid_map).fillna(data.num_users).astype(int).tolist()
    items = pairs["business_id"].map(data.iid_map).fillna(data.num_items).astype(int).tolist()
    max_rater_count = int(train["business_id"].value_counts().max())

    def predict_pairs() -> np.ndarray:
        model = cornac.models.UserKNN(k=max_rater_count, similarity=similarity, seed=0, verbose=False).fit(
            data
        )
        return np.array([model.rate(user, item) for user, item in zip(users, items, strict=True)])

    return predict_pairs


def build_lenskit_dataset(train: pd.DataFrame):
    from lenskit.data import from_interactions_df

    return from_interactions_df(train[COLUMNS].set_axis(["user_id", "item_id", "rating"], axis=1))


def prepare_lenskit_knn(train: pd.DataFrame, pairs: pd.DataFrame, similarity: str) -> TimedFunction:
    """Ignores `similarity`: LensKit only has the cosine of mean-centered ratings."""
    from lenskit.data import ItemList
    from lenskit.knn import UserKNNScorer

    data, business_ids = build_lenskit_dataset(train), pairs["business_id"].to_numpy()
    queries = [
        (user, rows, ItemList(item_ids=business_ids[rows]))
        for user, rows in pairs.groupby("user_id").indices.items()
    ]

    def predict_pairs() -> np.ndarray:
        model, values = UserKNNScorer(max_nbrs=MAX_NEIGHBORS), np.empty(len(pairs))
        model.train(data)
        for user, rows, items in queries:
            values[rows] = model(user, items).scores()
        return values

    return predict_pairs


def prepare_lenskit_svd(
    train: pd.DataFrame, pairs: pd.DataFrame, rank: int, penalty: float, max_rounds: int
) -> TimedFunction:
    """Damps the biases to 0, which reduces LensKit's biased factorization to Ha's model."""
    from lenskit.als import BiasedMFScorer
    from lenskit.training import TrainingOptions

    data = build_lenskit_dataset(train)
    users = data.users.numbers(pairs["user_id"].to_numpy(), missing="negative")
    items = data.items.numbers(pairs["business_id"].to_numpy(), missing="negative")

    def predict_pairs() -> np.ndarray:
        model = BiasedMFScorer(embedding_size=rank, epochs=max_rounds, regularization=penalty, damping=1e12)
        model.train(data, TrainingOptions(rng=0))
        products = (model.user_embeddings[users] * model.item_embeddings[items]).sum(axis=1)
        return model.bias.global_bias + ((users >= 0) & (items >= 0)) * products

    return predict_pairs


def prepare_cmfrec_svd(
    train: pd.DataFrame, pairs: pd.DataFrame, rank: int, penalty: float, max_rounds: int
) -> TimedFunction:
    from cmfrec import CMF
    from scipy.sparse import coo_matrix

    (rows, user_ids), (columns, item_ids) = (pd.factorize(train[key]) for key in COLUMNS[:2])
    matrix = coo_matrix((train["stars"].to_numpy(np.float32), (rows, columns)))
    users, items = user_ids.get_indexer(pairs["user_id"]), item_ids.get_indexer(pairs["business_id"])

    def predict_pairs() -> np.ndarray:
        options = {
            "user_bias": False,
            "item_bias": False,
            "precompute_for_predictions": False,
            "verbose": False,
        }
        model = CMF(rank, penalty, scale_lam=True, niter=max_rounds, nthreads=1, **options).fit(matrix)
        return model.glob_mean_ + ((users >= 0) & (items >= 0)) * (model.A_[users] * model.B_[items]).sum(
            axis=1
        )

    return predict_pairs


def prepare_default_model(
    train: pd.DataFrame, pairs: pd.DataFrame, peer: str, businesses: str, **params
) -> TimedFunction:
    """Prepares `with_<peer>.predict`, as in the accuracy benchmark. Building its inputs is also timed."""
    module, records = __import__(f"with_{peer}"), pd.read_parquet(businesses)
    return lambda: module.predict(train, pairs, records, **params)


def main(name: str, directory: str, params: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    train, test = (pd.read_parquet(Path(directory, f"{part}.parquet")) for part in ("train", "test"))
    predict_pairs = globals()[name](train, test.drop(columns="stars"), **json.loads(params))
    times: list[float] = []
    try:
        while len(times) < 5 and sum(times) < 4:
            start = time.process_time()
            values = predict_pairs()
            times.append(time.process_time() - start)
    except MemoryError:
        return print(json.dumps(None))
    values = np.clip(
        np.nan_to_num(values, nan=train["stars"].mean()), train["stars"].min(), train["stars"].max()
    )
    print(json.dumps({"seconds": min(times), "rmse": float(np.sqrt(np.mean((values - test["stars"]) ** 2)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
