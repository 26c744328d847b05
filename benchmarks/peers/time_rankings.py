"""Times one peer's fitting and ranking for every user, for benchmarks/speed. Prints CPU seconds as JSON.

    PEERS/bin/python benchmarks/peers/time_rankings.py prepare_implicit_als DIRECTORY '{"factors": 64}'

It reads DIRECTORY/train.npz and writes DIRECTORY/lists.npy. Each `prepare_*` function builds the peer's
dataset, which is not timed, and returns the function to time.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
from scipy import sparse

TimedFunction = Callable[[], np.ndarray]
LIST_LENGTH, BATCH_SIZE = 20, 256
MEMORY_LIMIT_BYTES, CPU_LIMIT_SECONDS = 12 << 30, 120


def select_top_k(
    train: sparse.csr_matrix, score_batch: Callable[[sparse.csr_matrix], np.ndarray]
) -> np.ndarray:
    """Returns each user's top unrated items by `score_batch`, shape (n_users, LIST_LENGTH)."""
    lists = []
    for start in range(0, train.shape[0], BATCH_SIZE):
        scores = score_batch(rows := train[start : start + BATCH_SIZE])
        scores[rows.nonzero()] = -np.inf
        columns = np.argpartition(scores, -LIST_LENGTH, axis=1)[:, -LIST_LENGTH:]
        lists.append(np.take_along_axis(columns, np.argsort(-np.take_along_axis(scores, columns, 1)), 1))
    return np.vstack(lists)


def normalize_by_degree(train: sparse.csr_matrix, user_power: float, item_power: float) -> sparse.csr_matrix:
    """Divides each entry by its row sum to `user_power` and its column sum to `item_power`."""
    users, items = (np.maximum(train.sum(axis).A1, 1) for axis in (1, 0))
    return (sparse.diags(users**-user_power) @ train @ sparse.diags(items**-item_power)).tocsr()


def rank_with_implicit(model, train: sparse.csr_matrix) -> np.ndarray:
    model.fit(train, show_progress=False)
    return model.recommend(np.arange(train.shape[0]), train, N=LIST_LENGTH)[0]


def prepare_implicit_als(
    train: sparse.csr_matrix, factors: int, penalty: float, confidence: float
) -> TimedFunction:
    from implicit.cpu.als import AlternatingLeastSquares as Als

    return lambda: rank_with_implicit(
        Als(factors, penalty, confidence, iterations=10, num_threads=1, random_state=0), train
    )


def prepare_implicit_item_knn(train: sparse.csr_matrix, neighbours: int) -> TimedFunction:
    from implicit.nearest_neighbours import CosineRecommender

    train = train.astype(float)
    return lambda: rank_with_implicit(CosineRecommender(neighbours + 1, num_threads=1), train)


def prepare_implicit_wider_item_knn(train: sparse.csr_matrix, neighbours: int) -> TimedFunction:
    """Uses 8 times `neighbours`, because implicit truncates per rated item, not per scored item."""
    return prepare_implicit_item_knn(train, 8 * neighbours)


def prepare_lenskit_item_knn(train: sparse.csr_matrix, neighbours: int) -> TimedFunction:
    from lenskit import batch, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    users, items = train.nonzero()
    data = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items}))

    def fit_and_rank() -> np.ndarray:
        scorer = ItemKNNScorer(max_nbrs=neighbours, save_nbrs=neighbours, feedback="implicit")
        pipeline, lists = topn_pipeline(scorer, n=LIST_LENGTH), np.full((train.shape[0], LIST_LENGTH), -1)
        pipeline.train(data)
        for key, ranked_items in batch.recommend(pipeline, np.unique(users).tolist(), n_jobs=1).items():
            lists[key[0], : len(ranked_items)] = ranked_items.ids()
        return lists

    return fit_and_rank


def prepare_cornac_model(model, train: sparse.csr_matrix) -> TimedFunction:
    from cornac.data import Dataset

    ids = [{code: code for code in range(size)} for size in train.shape]
    data = Dataset(*train.shape, *ids, (*train.nonzero(), np.ones(train.nnz)))

    def fit_and_rank() -> np.ndarray:
        users = iter(range(train.shape[0]))
        model.fit(data)
        return select_top_k(
            train, lambda rows: np.vstack([model.score(next(users)) for _ in range(rows.shape[0])])
        )

    return fit_and_rank


def prepare_cornac_item_knn(train: sparse.csr_matrix, neighbours: int) -> TimedFunction:
    from cornac.models import ItemKNN

    return prepare_cornac_model(ItemKNN(k=neighbours, seed=0, verbose=False), train)


def prepare_scipy_item_knn(train: sparse.csr_matrix, neighbours: int) -> TimedFunction:
    def fit_and_rank() -> np.ndarray:
        normalized = normalize_by_degree(train, 0, 0.5)
        cosines = normalized.T.tocsr() @ normalized
        cosines.setdiag(0)
        for values in np.split(cosines.data, cosines.indptr[1:-1]):
            if len(values) > neighbours:
                values *= values >= np.partition(values, -neighbours)[-neighbours]
        cosines.eliminate_zeros()
        similarities = cosines.T.tocsr()
        return select_top_k(train, lambda rows: (rows @ similarities).toarray())

    return fit_and_rank


def prepare_sansa_ease(train: sparse.csr_matrix, penalty: float) -> TimedFunction:
    """Ignores `penalty`, because SANSA rescales the columns. 8 was the best of 0.5, 2, 8 and 20."""
    from sansa import SANSA, ICFGramianFactorizerConfig, SANSAConfig, UMRUnitLowerTriangleInverterConfig

    def fit_and_rank() -> np.ndarray:
        inverter = UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
        model = SANSA(SANSAConfig(8.0, 5e-4, ICFGramianFactorizerConfig(), inverter)).fit(train.copy())
        return select_top_k(train, lambda rows: model.forward(rows).toarray())

    return fit_and_rank


def prepare_cornac_ease(train: sparse.csr_matrix, penalty: float) -> TimedFunction:
    from cornac.models import EASE

    return prepare_cornac_model(EASE(lamb=penalty, posB=False, verbose=False), train)


def prepare_scipy_graph_filter(train: sparse.csr_matrix, rank: int) -> TimedFunction:
    from scipy.sparse.linalg import svds

    def fit_and_rank() -> np.ndarray:
        normalized_matrix, sqrt_degrees = (
            normalize_by_degree(train, 0.5, 0.5),
            np.sqrt(np.maximum(train.sum(0).A1, 1)),
        )
        vectors = svds(normalized_matrix, rank, return_singular_vectors="vh", random_state=0)[2]
        walk, left, right = (
            normalized_matrix.T.tocsr() @ normalized_matrix,
            (vectors / sqrt_degrees).T.copy(),
            0.3 * vectors * sqrt_degrees,
        )
        return select_top_k(train, lambda rows: (rows @ walk).toarray() + rows @ left @ right)

    return fit_and_rank


def prepare_scipy_spreading(train: sparse.csr_matrix) -> TimedFunction:
    def fit_and_rank() -> np.ndarray:
        walk = normalize_by_degree(train, 0, 1).T.tocsr() @ normalize_by_degree(train, 1, 0)
        return select_top_k(train, lambda rows: (rows @ walk).toarray())

    return fit_and_rank


def main(name: str, directory: str, params: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    fit_and_rank = globals()[name](sparse.load_npz(Path(directory, "train.npz")), **json.loads(params))
    start = time.process_time()

    def exit_with_reason(reason: str) -> None:
        print(json.dumps(reason), flush=True)
        os._exit(0)

    def enforce_cpu_limit() -> None:
        while time.process_time() - start < CPU_LIMIT_SECONDS:
            time.sleep(1)
        exit_with_reason(f"over {CPU_LIMIT_SECONDS} s")

    Thread(target=enforce_cpu_limit, daemon=True).start()
    try:
        lists = fit_and_rank()
    except MemoryError:
        return exit_with_reason(f"over {MEMORY_LIMIT_BYTES >> 30} GB")
    print(json.dumps(time.process_time() - start))
    np.save(Path(directory, "lists.npy"), lists)


if __name__ == "__main__":
    main(*sys.argv[1:])
