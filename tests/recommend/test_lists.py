"""The content of recommendation lists. Most tests cover a defect of an unfiltered top-10 list."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ranking.synthetic_data import (
    CHAIN_NAMES,
    CITIES,
    CLOSED_BUSINESSES,
    CUISINES,
    POOR_BUSINESSES,
    build_default_ranker,
    get_recommender,
    make_ratings,
)
from recommend.queries import get_codes, recommend_for_new_user, recommend_for_user, run_query

from tastegraph.errors import InputError
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.rankers.content.geo_proximity import GeoProximity
from tastegraph.rankers.lists import compute_top_k_lists
from tastegraph.recommend.batch import compute_all_lists, write_all_lists
from tastegraph.recommend.fitting import build_recommender

RATINGS = make_ratings()
SAMPLE_USERS = range(0, 300, 5)
THAI = [15, 18, 21, 24, 27]


def get_history(user):
    rows = RATINGS.users == user
    return dict(zip(RATINGS.businesses[rows].tolist(), RATINGS.stars[rows], strict=True))


@pytest.fixture(scope="module")
def lists():
    return {user: recommend_for_user(get_recommender(), RATINGS.user_ids[user]) for user in SAMPLE_USERS}


@pytest.fixture(scope="module")
def unfiltered_lists():
    return compute_top_k_lists(get_recommender().ranker, RATINGS, np.array(SAMPLE_USERS, np.int32), 10)


def test_lists_exclude_closed_businesses(lists, unfiltered_lists):
    assert np.isin(unfiltered_lists, CLOSED_BUSINESSES).any()
    assert not np.isin([get_codes(recommended) for recommended in lists.values()], CLOSED_BUSINESSES).any()


def test_lists_contain_one_branch_per_chain(lists, unfiltered_lists):
    assert np.isin(unfiltered_lists, list(CHAIN_NAMES)).sum(axis=1).max() > 1
    assert (
        np.isin([get_codes(recommended) for recommended in lists.values()], list(CHAIN_NAMES))
        .sum(axis=1)
        .max()
        == 1
    )


def test_low_rating_excludes_all_branches_of_chain():
    liked = dict.fromkeys(THAI, 5)
    assert CHAIN_NAMES.keys() & get_codes(recommend_for_new_user(get_recommender(), liked))
    assert not CHAIN_NAMES.keys() & get_codes(
        recommend_for_new_user(get_recommender(), liked | {36: 2}, top=60)
    )


def test_list_is_full_when_one_chain_has_all_top_scores():
    model = get_recommender("popularity")
    most_rated = np.argsort(-RATINGS.business_counts)[:40]
    chains = np.where(np.isin(np.arange(60), most_rated), most_rated[0], np.arange(60))
    model = replace(model, catalog=replace(model.catalog, chain_ids=chains))
    recommended = get_codes(recommend_for_new_user(model, {int(RATINGS.business_counts.argmin()): 4}, top=3))
    assert np.isin(recommended, most_rated).tolist() == [True, False, False]
    lists = compute_all_lists(model, 2)
    assert (lists >= 0).all() and not np.isin(lists[:, 1], most_rated).any()


def test_reasons_cite_only_liked_businesses(lists):
    citation_count = 0
    for user, recommended in lists.items():
        user_ratings = {
            (get_recommender().catalog.names[code], f"{stars:g}") for code, stars in get_history(user).items()
        }
        for row in recommended:
            for pair in re.findall(
                r"(?:crowd as|who liked|km from|, like) ([^;]+?) \(you gave it (\d)\)", row.reason
            ):
                assert pair in user_ratings and int(pair[1]) >= 4
                citation_count += 1
    assert citation_count > 400
    for row in recommend_for_new_user(get_recommender(), dict.fromkeys(THAI, 2)):
        assert "Table" not in row.reason and re.search(r"verages \d\.\d over \d+ ratings$", row.reason)


def test_reason_cites_rating_with_largest_contribution():
    model, stars = get_recommender("spreading"), {15: 5, 16: 5, 47: 5}
    rated = (model.histories.toarray() > 0).astype(float)
    transition_probabilities = (rated / rated.sum(axis=0)).T @ (rated / rated.sum(axis=1, keepdims=True))
    recommended = recommend_for_new_user(model, stars, top=20)
    sources = [
        max(stars, key=transition_probabilities[:, business].item) for business in get_codes(recommended)
    ]
    assert set(sources) == set(stars)
    liked = model.histories.toarray() >= 4
    citation_count = 0
    for row, business, source in zip(recommended, get_codes(recommended), sources, strict=True):
        common_rater_count = np.sum(liked[:, source] & liked[:, business])
        phrase = (
            f"Liked by {common_rater_count} people who liked"
            if common_rater_count > 1
            else "Draws the same crowd as"
        )
        mean_stars, rating_count = RATINGS.business_means[business], RATINGS.business_counts[business]
        statistics = f"averages {mean_stars:.1f} over {rating_count} ratings"
        *clauses, last_clause = row.reason.lower().split("; ")
        citation = f"{phrase} Table {source} (you gave it 5)".lower()
        assert last_clause == statistics and set(clauses) <= {citation, "popular"}
        citation_count += citation in clauses
    assert citation_count >= 10
    assert len({row.reason for row in recommended}) == len(recommended)


def test_rating_values_affect_list_and_predicted_stars():
    five_star_rows, one_star_rows = (
        recommend_for_new_user(get_recommender(), dict.fromkeys(THAI, stars), top=5) for stars in (5, 1)
    )
    assert (
        np.sum(CUISINES[get_codes(five_star_rows)] == "Thai")
        >= np.sum(CUISINES[get_codes(one_star_rows)] == "Thai") + 2
    )
    assert min(row.predicted_stars for row in five_star_rows) > max(
        row.predicted_stars for row in one_star_rows
    )


def test_short_list_is_not_filled_with_rated_businesses():
    assert sorted(get_codes(recommend_for_new_user(get_recommender(), dict.fromkeys(range(58), 4)))) == [
        58,
        59,
    ]
    assert recommend_for_new_user(get_recommender(), dict.fromkeys(range(60), 4)) == []


def test_new_user_with_same_ratings_gets_same_list():
    undated = replace(RATINGS, dates=None)  # a cold-start user's ratings have no dates
    model = build_recommender(build_default_ranker("blend").fit(undated), undated)
    assert recommend_for_new_user(model, get_history(5)) == recommend_for_user(model, "u005")


@pytest.mark.parametrize(
    ("name", "top"),
    [("blend", 10), ("blend", 70), ("als", 3), ("rp3beta", 5), ("stacked", 5), ("popularity", 10)],
)
def test_batch_lists_equal_single_user_lists(tmp_path, name, top):
    write_all_lists(tmp_path / "lists.parquet", get_recommender(name), top)
    written = pd.read_parquet(tmp_path / "lists.parquet").set_index("user_id")
    assert list(written.index.unique()) == list(RATINGS.user_ids)
    for user in RATINGS.user_ids[SAMPLE_USERS]:
        individual = recommend_for_user(get_recommender(name), user, top)
        expected = [[row.rank, row.business_id, row.predicted_stars] for row in individual]
        assert written.loc[user].to_numpy().tolist() == expected


def test_predicted_stars_match_bias_model(lists):
    model, recommended = get_recommender(), np.array(get_codes(lists[5]))
    candidates = (
        BiasModel(user_penalty=model.user_regularization, business_penalty=2**k).fit(RATINGS)
        for k in range(6)
    )
    actual = [row.predicted_stars for row in lists[5]]
    assert any(
        np.allclose(candidate.predict(np.full(10, 5), recommended).values, actual) for candidate in candidates
    )


def test_city_and_cuisine_filters_combine():
    recommended = get_codes(
        recommend_for_user(get_recommender(), "u005", 30, city=" san jose", cuisine="ITALIAN")
    )
    assert (
        recommended and set(CITIES[recommended]) == {"San José"} and set(CUISINES[recommended]) == {"Pizza"}
    )
    with pytest.raises(InputError, match="Did you mean 'Northby'"):
        recommend_for_user(get_recommender(), "u005", city="Nortby")


@pytest.mark.parametrize("name", ["blend", "rp3beta", "by_tuned_baseline"])
def test_any_fitted_ranker_recommends_with_cold_codes(name):
    train = RATINGS.take((RATINGS.businesses != 2) & (RATINGS.users != 7))
    model = build_default_ranker(name).fit(train)
    recommended = get_codes(recommend_for_user(build_recommender(model, train), "u005", 60))
    assert len(recommended) > 30 and not {2, *get_history(5)} & set(recommended)
    for unknown_id in ("u007", "nobody", "zzz", ""):
        with pytest.raises(InputError, match="No user has the id"):
            recommend_for_user(build_recommender(model, train), unknown_id)


def test_recommends_without_business_records():
    ratings = replace(RATINGS, records=None, dates=None)
    model = build_recommender(build_default_ranker("blend").fit(ratings), ratings)
    recommended = recommend_for_user(model, "u005")
    assert len(recommended) == 10 and recommended[0].name is None and " b0" in recommended[0].reason
    with pytest.raises(InputError, match="Cannot filter by city"):
        recommend_for_user(model, "u005", city="Northby")


def test_implicit_feedback_output_has_no_stars(tmp_path):
    implicit = replace(RATINGS, stars=np.full(len(RATINGS), 5.0), has_stars=False)
    model = build_recommender(build_default_ranker("blend").fit(implicit), implicit)
    for recommended in (
        recommend_for_user(model, "u005"),
        run_query(model, like="Table 15").rows,
        run_query(model).rows,
    ):
        assert len(recommended) == 10 and {row.predicted_stars for row in recommended} == {None}
        assert not any(re.search("gave|averages|liked|rating", row.reason, re.I) for row in recommended)
    counts = RATINGS.business_counts[get_codes(run_query(model).rows)]
    assert list(counts) == sorted(counts, reverse=True)
    write_all_lists(tmp_path / "lists.parquet", model, 3)
    assert pd.read_parquet(tmp_path / "lists.parquet").predicted_stars.isna().all()


@pytest.mark.parametrize("shift", [-1, -4])
def test_lists_are_invariant_to_scale_shift(lists, shift):
    scale = (1 + shift, 5 + shift)
    shifted = replace(RATINGS, stars=RATINGS.stars + shift, scale=scale)
    model = build_recommender(build_default_ranker("blend", scale=scale).fit(shifted), shifted)
    batch_lists = compute_all_lists(model, 10)
    for user in SAMPLE_USERS[:20]:
        recommended = recommend_for_user(model, RATINGS.user_ids[user])
        assert get_codes(recommended) == get_codes(lists[user]) == batch_lists[user].tolist()
        assert recommended[0].predicted_stars == pytest.approx(lists[user][0].predicted_stars + shift)
    assert 15 not in get_codes(recommend_for_new_user(model, {15: 0}, 60))


def test_chain_rating_has_unit_weight_and_no_location():
    nearby = build_recommender(GeoProximity().fit(RATINGS), RATINGS)
    individual = get_codes(run_query(nearby, like="Table 47", top=60).rows)
    with_chain = get_codes(run_query(nearby, like=["Table 47", "Noodle Bros"], top=60).rows)
    assert with_chain == [code for code in individual if code not in CHAIN_NAMES]

    model = get_recommender("spreading")
    rated = (model.histories.toarray() > 0).astype(float)
    transition_probabilities = (rated / rated.sum(axis=0)).T @ (rated / rated.sum(axis=1, keepdims=True))
    expected = transition_probabilities[47] + np.average(
        transition_probabilities[list(CHAIN_NAMES)], 0, RATINGS.business_counts[list(CHAIN_NAMES)]
    )
    recommended = get_codes(run_query(model, like=["Table 47", "Noodle Bros"], top=60).rows)
    assert (np.diff(expected[recommended]) <= 1e-12).all()

    response = run_query(get_recommender(), like="Noodle Bros")
    assert (
        not any("km from" in row.reason for row in response.rows) and "imply no location" in response.notes[0]
    )


def test_group_list_follows_least_misery():
    users = [{f"b{code:03}": 5 for code in liked} for liked in ([15, 18, 21], [16, 19, 22])]
    group_rows, reversed_order_rows = (
        run_query(get_recommender(), order, 5).rows for order in (users, users[::-1])
    )
    assert get_codes(group_rows) == get_codes(reversed_order_rows)
    individual = [run_query(get_recommender(), user, 60).rows for user in users]
    common_codes = set(get_codes(individual[0])) & set(get_codes(individual[1])) - set(CHAIN_NAMES)
    orders = [[code for code in get_codes(rows) if code in common_codes] for rows in individual]
    worst_ranks = {code: max(order.index(code) for order in orders) for code in common_codes}
    recommended = [code for code in get_codes(group_rows) if code not in CHAIN_NAMES]
    assert max(worst_ranks[code] for code in recommended) <= sorted(worst_ranks.values())[6]
    assert all(set(get_codes(group_rows)) != set(get_codes(rows[:5])) for rows in individual)
    for index, rows in enumerate(individual):
        stars = {row.business_id: row.predicted_stars for row in rows}
        assert all(
            row.people[index].predicted_stars == stars[row.business_id]
            for row in group_rows
            if row.business_id in stars
        )
    assert all(
        row.predicted_stars == min(member.predicted_stars for member in row.people) for row in group_rows
    )


def test_non_personalized_list_has_top_rated_businesses():
    recommended = get_codes(run_query(get_recommender(), top=5, city="Northby").rows)
    assert set(CITIES[recommended]) == {"Northby"} and not {*CLOSED_BUSINESSES, *POOR_BUSINESSES} & set(
        recommended
    )
    assert RATINGS.business_means[recommended].min() > np.median(RATINGS.business_means)


def test_dislike_preserves_time_decay_of_stored_ratings():
    dated = build_recommender(GeoProximity(half_life=30).fit(RATINGS), RATINGS)
    user = next(
        user
        for user in SAMPLE_USERS
        if len(get_history(user)) > 5 and not CHAIN_NAMES.keys() & get_history(user).keys()
    )
    individual = get_codes(recommend_for_user(dated, RATINGS.user_ids[user]))
    with_dislike = get_codes(recommend_for_user(dated, RATINGS.user_ids[user], 8, dislike="Noodle Bros"))
    assert with_dislike == [code for code in individual if code not in CHAIN_NAMES][:8]
    assert individual != get_codes(recommend_for_new_user(dated, get_history(user)))
