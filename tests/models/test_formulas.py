"""Compares every method with its reference implementation, on all pairs of seeded random graphs."""

import numpy as np
import pytest
from graphs import build_method, make_random_matrix, make_ratings_from_matrix, predict_all_pairs
from models import reference_implementations as reference

from tastegraph.data.ratings import radix_argsort
from tastegraph.estimators.base import clone
from tastegraph.evaluation.graph import compute_graph_statistics
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.factors.explicit_als import ExplicitALS
from tastegraph.models.walks.power_kmeans import cluster_from_seeds

# The shapes cover both walk directions, and the last spans several blocks of sources.
SHAPES = [(24, 16, 0.3), (14, 30, 0.25), (40, 20, 0.12), (20, 9, 0.7), (80, 75, 0.06)]
parametrize_sides = pytest.mark.parametrize("side", ["user", "business"])


@pytest.fixture(params=range(len(SHAPES)))
def ratings(request):
    return make_random_matrix(request.param, *SHAPES[request.param])


def assert_predictions_equal(model, ratings, expected):
    values, fallback = predict_all_pairs(model, make_ratings_from_matrix(ratings))
    np.testing.assert_allclose(values, expected[0], atol=1e-7, rtol=0)
    np.testing.assert_array_equal(fallback, expected[1])


def orient_formula(side, formula):
    """Returns `formula`, applied to the transposed ratings if `side` is "business"."""
    return formula if side == "user" else lambda ratings: [matrix.T for matrix in formula(ratings.T)]


def get_cold_mask(ratings):
    return np.isnan(ratings).all(axis=1)[:, None] | np.isnan(ratings).all(axis=0)


def make_walk_formula(steps, decay=0.5):
    return lambda ratings: reference.predict_neighborhood(
        ratings,
        reference.compute_power(ratings, steps, decay),
        reference.predict_user_mean(ratings),
        normalize=False,
    )


def predict_knn(ratings):
    return reference.predict_neighborhood(
        ratings, reference.compute_similarities(ratings, "agreement"), reference.predict_bias_model(ratings)
    )


def get_cuisine_indices(ratings, *columns):
    labels = [str(row) for row in make_ratings_from_matrix(ratings).records.select(columns).to_pylist()]
    return np.unique(labels, return_inverse=True)[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("naive_baseline", (3.3939, 3.2273)),
        ("converged_baseline", (3.5500, 2.7000)),
        ("cosine", (2.9184, 3.1020)),
        ("pearson", (2.8820, 2.8333)),
        ("projection", (3.1521, 3.0505)),
        ("multistep", (3.2456, 3.0700)),
        ("knn", (3.4510, 2.5750)),
        ("knn_printed", (7.1125, 4.2000)),
    ],
)
def test_worked_example(name, expected):
    missing = np.nan
    ratings = np.array([[5, 3, missing, 1], [4, missing, 2, missing], [missing, 4, 5, 2], [1, missing, 4, 5]])
    assert reference.compute_power(ratings)[0] == pytest.approx([0.4345, 0.2222, 0.2183, 0.1250], abs=5e-5)
    values, _ = predict_all_pairs(build_method(name), make_ratings_from_matrix(ratings))
    assert (values[0, 2], values[1, 1]) == pytest.approx(expected, abs=5e-5)


def test_baselines(ratings):
    assert_predictions_equal(build_method("global_mean"), ratings, (np.nanmean(ratings), False))
    assert_predictions_equal(
        build_method("naive_baseline"),
        ratings,
        (reference.predict_naive_baseline(ratings), get_cold_mask(ratings)),
    )
    assert_predictions_equal(
        build_method("converged_baseline"),
        ratings,
        (reference.predict_bias_model(ratings), get_cold_mask(ratings)),
    )
    tuned = build_method("tuned_baseline").fit(make_ratings_from_matrix(ratings))
    assert_predictions_equal(
        tuned,
        ratings,
        (reference.predict_bias_model(ratings, **tuned.best_hyperparameters_), get_cold_mask(ratings)),
    )


@parametrize_sides
@pytest.mark.parametrize("name", ["cosine", "pearson"])
def test_similarities(ratings, name, side):
    formula = orient_formula(
        side,
        lambda ratings: reference.predict_neighborhood(
            ratings, reference.compute_similarities(ratings, name), reference.predict_user_mean(ratings)
        ),
    )
    assert_predictions_equal(build_method(name, side=side), ratings, formula(ratings))


@parametrize_sides
def test_walks(ratings, side):
    assert_predictions_equal(
        build_method("projection", side=side), ratings, orient_formula(side, make_walk_formula(2))(ratings)
    )
    assert_predictions_equal(
        build_method("multistep", side=side), ratings, orient_formula(side, make_walk_formula(12))(ratings)
    )
    assert_predictions_equal(
        build_method("multistep", side=side, steps=4, decay=0.9),
        ratings,
        orient_formula(side, make_walk_formula(4, 0.9))(ratings),
    )


@pytest.mark.parametrize("cluster_count", [1, 2, 5, 9])
def test_kmeans(ratings, cluster_count):
    seed_users = np.random.default_rng(cluster_count).choice(
        np.flatnonzero(~np.isnan(ratings).all(axis=1)), cluster_count, replace=False
    )
    clustering = cluster_from_seeds(make_ratings_from_matrix(ratings), seed_users)
    np.testing.assert_array_equal(clustering.labels, reference.run_kmeans(ratings, seed_users))
    assert clustering.converged
    assert clustering.labels[5] == cluster_count  # the cold user


@parametrize_sides
@pytest.mark.parametrize(("user_clusters", "business_clusters"), [(5, 3), (4, 0), (0, 4), (500, 2)])
def test_clustered_and_hybrid(ratings, side, user_clusters, business_clusters):
    groups = (
        reference.cluster_rows(ratings, user_clusters),
        reference.cluster_rows(ratings.T, business_clusters),
    )
    for name, steps in (("clustered", 2), ("hybrid", 6)):
        model = build_method(
            name, side=side, user_clusters=user_clusters, business_clusters=business_clusters
        )
        assert_predictions_equal(
            model,
            ratings,
            reference.predict_on_groups(ratings, *groups, orient_formula(side, make_walk_formula(steps))),
        )


@pytest.mark.parametrize("name", ["clustered_selected", "multistep_selected", "hybrid_selected"])
def test_selected_methods_use_best_hyperparameters(ratings, name):
    model = build_method(name).fit(make_ratings_from_matrix(ratings))
    best = {"user_clusters": 0, "business_clusters": 0, "steps": 2} | model.best_hyperparameters_
    groups = (
        reference.cluster_rows(ratings, best["user_clusters"]),
        reference.cluster_rows(ratings.T, best["business_clusters"]),
    )
    assert_predictions_equal(
        model, ratings, reference.predict_on_groups(ratings, *groups, make_walk_formula(best["steps"]))
    )


def test_ha_knn_methods(ratings):
    assert_predictions_equal(build_method("knn"), ratings, predict_knn(ratings))
    expected_printed = reference.predict_neighborhood(
        ratings,
        reference.compute_similarities(ratings, "distance"),
        reference.predict_bias_model(ratings),
        normalize=False,
    )
    assert_predictions_equal(build_method("knn_printed"), ratings, expected_printed)
    for name, columns in (("knn_cuisine", ["cuisine"]), ("knn_cuisine_style", ["family", "style"])):
        assert_predictions_equal(
            build_method(name),
            ratings,
            reference.predict_on_groups(
                ratings, np.arange(len(ratings)), get_cuisine_indices(ratings, *columns), predict_knn
            ),
        )


def test_methods_with_bias_baseline_and_shrinkage(ratings):
    baseline, common_params = (
        reference.predict_bias_model(ratings, 2, 3),
        {"centre": BiasModel(user_penalty=2, business_penalty=3), "shrinkage": 4},
    )
    users, businesses = reference.cluster_rows(ratings, 5), reference.cluster_rows(ratings.T, 3)
    clusters, by_cuisine = (
        reference.coarsen_matrix(ratings, users, businesses),
        reference.coarsen_matrix(ratings, np.arange(len(ratings)), get_cuisine_indices(ratings, "cuisine")),
    )
    count_rated_rows = lambda table: (~np.isnan(table).all(axis=1)).sum()  # noqa: E731
    for name, params, similarities in [
        ("projection_tuned", {}, reference.compute_power(ratings) * count_rated_rows(ratings)),
        ("knn_tuned", {}, reference.compute_similarities(ratings, "agreement")),
        ("knn_cuisine_tuned", {}, reference.compute_similarities(by_cuisine, "agreement")),
        (
            "hybrid_tuned",
            {"user_clusters": 5, "business_clusters": 3, "steps": 4},
            reference.compute_power(clusters, 4)[np.ix_(users, users)] * count_rated_rows(clusters),
        ),
    ]:
        assert_predictions_equal(
            clone(build_method(name).model, **common_params | params),
            ratings,
            reference.predict_neighborhood(ratings, similarities, baseline, shrinkage=4),
        )


@pytest.mark.parametrize("rank", [1, 3, 10])
def test_als_iterates_until_tolerance(ratings, rank):
    train = make_ratings_from_matrix(ratings)
    model = ExplicitALS(rank=rank, penalty=0.1, tolerance=1e-3).fit(train)
    iterations, converged = model.convergence_["factors"]
    values, objectives = reference.run_als(ratings, model.initialize_factors(train), 0.1, iterations)
    assert_predictions_equal(model, ratings, (values, get_cold_mask(ratings)))
    relative_decreases = -np.diff(objectives) / objectives[1:]
    assert converged
    assert relative_decreases[-1] <= 1e-3 < relative_decreases[:-1].min(initial=1)


def test_predict_variants_equals_separate_fits(ratings):
    train, model = (
        make_ratings_from_matrix(ratings),
        build_method("hybrid", normalise=True, business_clusters=3),
    )
    updates = [
        {"steps": steps, "user_clusters": cluster_count, "decay": steps / 10, "shrinkage": steps}
        for steps in (8, 2, 4)
        for cluster_count in (0, 4)
    ]
    pairs = train.users, train.businesses[::-1].copy()
    for update, prediction in zip(updates, model.predict_variants(updates, train, *pairs), strict=True):
        np.testing.assert_array_equal(prediction, clone(model, **update).fit(train).predict(*pairs))


def test_graph_statistics(ratings):
    statistics, is_rated, components = (
        compute_graph_statistics(make_ratings_from_matrix(ratings)),
        ~np.isnan(ratings),
        reference.label_components(ratings),
    )
    largest, node_count = (
        np.bincount(components).argmax(),
        is_rated.any(axis=1).sum() + is_rated.any(axis=0).sum(),
    )
    assert statistics["clustering"] == pytest.approx(reference.compute_clustering_coefficient(ratings))
    assert statistics["largest_component_nodes"] == pytest.approx((components == largest).sum() / node_count)
    assert statistics["largest_component_edges"] == pytest.approx(
        is_rated[components[: len(ratings)] == largest].sum() / is_rated.sum()
    )
    assert statistics["mean_user_degree"] == pytest.approx(is_rated.sum() / is_rated.any(axis=1).sum())
    assert dict(statistics["business_degrees"]) == {
        degree: (is_rated.sum(0) == degree).sum() for degree in set(is_rated.sum(0)) - {0}
    }


@pytest.mark.parametrize("has_hub_user", [False, True])
def test_clustering_coefficient_of_users_with_one_rating(has_hub_user):
    matrix = np.where(np.eye(3)[[0, 0, 0, 1, 1, 2]], 4.0, np.nan)
    matrix[0, 1] = 2.0 if has_hub_user else np.nan
    statistics = compute_graph_statistics(make_ratings_from_matrix(matrix))
    assert statistics["clustering"] == pytest.approx(reference.compute_clustering_coefficient(matrix))


def test_radix_sort_handles_keys_above_16_bits():
    indices = np.random.default_rng(0).integers(0, 200_000, 50_000).astype(np.int32)
    np.testing.assert_array_equal(radix_argsort(indices, 200_000), np.argsort(indices, kind="stable"))
