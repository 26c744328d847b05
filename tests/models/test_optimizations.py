"""Tests that performance optimizations do not change results."""

import numpy as np
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix, predict_all_pairs

from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.neighborhood import query_chunks, user_knn
from tastegraph.models.walks import cluster_sums, power_kmeans, propagation
from tastegraph.models.walks.clustered_random_walk import ClusteredRandomWalk
from tastegraph.models.walks.random_walk import RandomWalk
from tastegraph.numerics.parallel import use_threads


@pytest.mark.parametrize("shape_and_density", [(300, 12, 0.3), (200, 150, 0.015)])  # above BLOCK_SIZE; sparse
@pytest.mark.parametrize("side", ["user", "business"])
@pytest.mark.parametrize("similarity", user_knn.SIMILARITY_TYPES)
def test_dense_and_sparse_kernels_agree(similarity, side, shape_and_density, monkeypatch):
    train = make_ratings_from_matrix(make_random_matrix(3, *shape_and_density))
    model = user_knn.UserKNN(similarity=similarity, side=side)
    dense_result = predict_all_pairs(model, train)
    monkeypatch.setattr(user_knn, "MAX_DENSE_COLUMNS", 0)
    np.testing.assert_allclose(predict_all_pairs(model, train), dense_result, rtol=1e-12)


@pytest.mark.parametrize("shape", [(300, 70), (70, 300)])
def test_float32_walks_agree_to_six_decimals(shape, monkeypatch):
    train = make_ratings_from_matrix(make_random_matrix(3, *shape, 0.1))
    float64_result = predict_all_pairs(RandomWalk(steps=20, decay=1), train)
    monkeypatch.setattr(propagation, "MAX_FLOAT64_RATINGS", 0)
    assert (
        0
        < np.abs(np.subtract(predict_all_pairs(RandomWalk(steps=20, decay=1), train), float64_result)).max()
        < 1e-6
    )


def run_kmeans_without_bounds(matrix, seed_users):
    """Returns the labels and the iteration count of k-means that scores every user in every iteration."""
    power = matrix @ (matrix / matrix.sum(axis=0)).T
    labels = np.full(len(matrix), len(seed_users))
    labels[seed_users] = np.arange(len(seed_users))

    def find_best_cluster(user):
        totals, sizes = (
            np.bincount(labels, weights, len(seed_users) + 1)[:-1] for weights in (power[user], None)
        )
        scores = totals / np.maximum(sizes, 1)
        return np.argmax(scores >= scores.max() * (1 - 1e-12)) if scores.any() else len(seed_users)

    labels = np.array([find_best_cluster(user) for user in range(len(matrix))])
    for iterations in range(2, 31):
        previous_labels = labels.copy()
        for user in range(len(matrix)):
            labels[user] = find_best_cluster(user)
        if (labels == previous_labels).all():
            return labels, iterations
    return labels, 30


@pytest.mark.parametrize("max_dense_entries", [0, 2000, 10**6])
@pytest.mark.parametrize("cluster_count", [3, 12, 60, 250])
@pytest.mark.parametrize("half_stars", [False, True])  # sums of half stars are integers
def test_hamerly_bounds_do_not_change_clusters(half_stars, cluster_count, max_dense_entries, monkeypatch):
    monkeypatch.setattr(cluster_sums, "MAX_DENSE_ENTRIES", max_dense_entries)
    rng = np.random.default_rng(cluster_count)
    matrix = rng.uniform(1, 5, (600, 150)) * (rng.random((600, 150)) < np.geomspace(0.02, 0.3, 150))
    matrix = (2 * matrix).round() / 2 if half_stars else matrix
    seed_users = rng.choice(600, cluster_count, replace=False)
    clustering = power_kmeans.cluster_from_seeds(
        make_ratings_from_matrix(np.where(matrix > 0, matrix, np.nan)), seed_users
    )
    labels, iterations = run_kmeans_without_bounds(matrix, seed_users)
    np.testing.assert_array_equal(clustering.labels, labels)
    assert clustering.iterations == iterations


@pytest.mark.parametrize("max_dense_entries", [0, 10**6])
@pytest.mark.parametrize(("relative_gap", "expected_cluster"), [(1e-9, 1), (1e-14, 0), (-1e-9, 0)])
def test_float32_scores_do_not_decide_near_ties(
    relative_gap, expected_cluster, max_dense_entries, monkeypatch
):
    monkeypatch.setattr(cluster_sums, "MAX_DENSE_ENTRIES", max_dense_entries)
    monkeypatch.setattr(power_kmeans, "MAX_ITERATIONS", 1)
    matrix = np.array([[3.3, 5, np.nan], [3.3 * (1 + relative_gap), np.nan, 5], [1.1, np.nan, np.nan]])
    clustering = power_kmeans.cluster_from_seeds(make_ratings_from_matrix(matrix), np.array([0, 1]))
    assert clustering.labels[2] == expected_cluster


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (BiasModel(), "user_penalty", [0, 1, 5]),
        (user_knn.UserKNN(), "similarity", ["cosine", "pearson"]),
        (RandomWalk(), "steps", [2, 6]),
        (ClusteredRandomWalk(steps=4), "user_clusters", [5, 40, 60]),
    ],
)
def test_threads_and_chunks_do_not_change_predictions(model, name, values, monkeypatch):
    def predict_variants():
        train = make_ratings_from_matrix(make_random_matrix(3, 90, 70, 0.2))
        updates = [{name: value} for value in values]
        return list(model.predict_variants(updates, train, train.users, train.businesses[::-1].copy()))

    expected = predict_variants()
    monkeypatch.setattr(query_chunks, "CHUNK_SIZE", 50)
    with use_threads(3):
        np.testing.assert_array_equal(predict_variants(), expected)


@pytest.mark.parametrize("shape", [(150, 40), (40, 150)])
def test_fused_and_separate_walk_steps_are_bitwise_equal(shape, monkeypatch):
    train, results = make_ratings_from_matrix(make_random_matrix(3, *shape, 0.1)), []
    for min_degree in (0, 1000):
        monkeypatch.setattr(propagation, "MIN_STORED_NODE_DEGREE", min_degree)
        results.append(predict_all_pairs(RandomWalk(steps=6), train))
    np.testing.assert_array_equal(*results)
