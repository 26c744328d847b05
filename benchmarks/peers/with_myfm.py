# /// script
# requires-python = ">=3.15"
# dependencies = ["myfm==0.5.0", "pandas>=3.1", "pyarrow>=20"]
# ///
"""myFM: a Bayesian factorization machine, with the side information that `factor_machine` has."""

import myfm
import numpy as np
import pandas as pd
from command_files import write_predictions
from scipy import sparse


def build_multi_hot(labels: pd.Series, row_count: int) -> sparse.csr_matrix:
    """Encodes `labels`, indexed by row, as shape (row_count, n_labels). Non-empty rows have unit L2 norm."""
    labels = labels.dropna()
    columns, unique_labels = pd.factorize(labels)
    row_indices = labels.index.to_numpy()
    values = np.bincount(row_indices, minlength=row_count)[row_indices] ** -0.5
    return sparse.csr_matrix((values, (row_indices, columns)), shape=(row_count, len(unique_labels)))


def get_business_labels(records: pd.DataFrame, feature_set: str) -> list[pd.Series]:
    """Returns a label series per attribute of `records`. `feature_set` is "categories" or "all"."""
    if feature_set == "categories":
        return [records["categories"].explode()]
    names = records["name"].str.casefold().str.replace(r"\W", "", regex=True)
    cells = [records["latitude"] // size * 1e6 + records["longitude"] // size for size in (0.01, 0.05)]
    lists = [records[column].explode() for column in ("categories", "ambience")]
    return [*lists, names.where(names.duplicated(keep=False)), records["city"], records["price"], *cells]


def build_node_features(nodes: np.ndarray, neighbors: np.ndarray, node_count: int) -> list[sparse.csr_matrix]:
    """Returns three feature groups from the edges (`nodes`, `neighbors`): id, neighbors and log degree."""
    log_degree = np.log2(np.maximum(np.bincount(nodes, minlength=node_count), 1)).astype(int)
    return [
        build_multi_hot(pd.Series(*labels), node_count)
        for labels in ([range(node_count)], [neighbors, nodes], [log_degree])
    ]


def build_date_features(
    all_pairs: pd.DataFrame, users: np.ndarray, train_count: int, days: bool
) -> list[sparse.csr_matrix]:
    """Returns one-hot 91-day periods for `all_pairs`, and with `days` also repeated (user, day) keys."""
    day = all_pairs["date"].to_numpy().astype("datetime64[D]").astype(np.int64)
    labels = [pd.Series(np.minimum(day, day[:train_count].max()) // 91)]
    if days:
        user_days = pd.Series(users.astype(np.int64) * 100_000 + day)
        labels.append(user_days.where(user_days.duplicated(keep=False)))
    return [build_multi_hot(series, len(all_pairs)) for series in labels]


def predict(
    train: pd.DataFrame,
    pairs: pd.DataFrame,
    businesses: pd.DataFrame,
    rank: int = 8,
    sweeps: int = 120,
    records: str = "all",
    days: bool = True,
    ordinal: bool = False,
    counts: bool = True,
    seed: int = 0,
) -> np.ndarray:
    """Fits on `train` and returns the posterior mean stars of `pairs`.

    Args:
        train: The training ratings.
        pairs: The user, business and date of each rating to predict.
        businesses: The business records; may be empty.
        rank: The number of latent factors.
        sweeps: The number of Gibbs iterations, including burn-in.
        records: The business attributes to use: "categories" or "all".
        days: Whether to add (user, day) features.
        ordinal: Whether to fit an ordered probit instead of a regression.
        counts: Whether to add log-degree features.
        seed: The seed of the Gibbs sampler.
    """
    all_pairs, train_count = pd.concat([train, pairs]), len(train)
    (users, user_ids), (items, item_ids) = (
        pd.factorize(all_pairs[key]) for key in ("user_id", "business_id")
    )
    user_groups = build_node_features(users[:train_count], items[:train_count], len(user_ids))
    item_groups = build_node_features(items[:train_count], users[:train_count], len(item_ids))
    if not counts:
        del user_groups[-1], item_groups[-1]
    if len(businesses):
        table = businesses.set_index("business_id").reindex(item_ids).reset_index(drop=True)
        item_groups += [build_multi_hot(labels, len(table)) for labels in get_business_labels(table, records)]
    rating_groups = [sparse.csr_matrix((len(all_pairs), 0))]
    if all_pairs["date"].notna().all():
        rating_groups = build_date_features(all_pairs, users, train_count, days)
    shapes = [group.shape[1] for group in rating_groups + user_groups + item_groups if group.shape[1]]
    rating_features, user_block, item_block = (
        sparse.hstack(g, format="csr") for g in (rating_groups, user_groups, item_groups)
    )

    def build_inputs(rows: slice) -> tuple[sparse.csr_matrix, list[myfm.RelationBlock]]:
        blocks = [myfm.RelationBlock(users[rows], user_block), myfm.RelationBlock(items[rows], item_block)]
        return rating_features[rows], blocks

    (features, blocks), test_inputs = build_inputs(slice(train_count)), build_inputs(slice(train_count, None))
    levels, level = np.unique(train["stars"], return_inverse=True)
    burn_in, total = min(sweeps // 4, 30), np.zeros(len(pairs))

    def add_sample(iteration: int, sample, *_) -> tuple[bool, None]:
        """Accumulates the predictions of `sample`, because a large model's samples exceed the memory."""
        if iteration >= burn_in:
            total[:] += (
                sample.oprobit_predict_proba(*test_inputs, 0) @ levels
                if ordinal
                else sample.predict_score(*test_inputs)
            )
        return False, None

    model = (myfm.MyFMOrderedProbit if ordinal else myfm.MyFMRegressor)(rank=rank, random_seed=seed)
    target = level if ordinal else train["stars"].to_numpy()
    model.fit(
        features, target, blocks, n_iter=sweeps, n_kept_samples=1, group_shapes=shapes, callback=add_sample
    )
    return total / (sweeps - burn_in)


if __name__ == "__main__":
    write_predictions(predict)
