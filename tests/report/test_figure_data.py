"""The data behind the map, the matrix of wins and the trade-off plots, and the wording of a page."""

import numpy as np
import pandas as pd
import pytest
from report.fixtures import make_rating_evaluator

from tastegraph.report.density import MIN_CELL_COUNT, compute_regions
from tastegraph.report.figures.pairwise import compute_outcomes
from tastegraph.report.figures.trade_offs import find_pareto_front
from tastegraph.report.markup import Term, TermLinker
from tastegraph.report.wording import adapt_wording


def make_businesses(city, latitude, longitude, count):
    offsets = np.random.default_rng(0).normal(0, 0.03, (2, count))
    return pd.DataFrame(
        {"city": city, "latitude": latitude + offsets[0], "longitude": longitude + offsets[1]}
    )


def test_distant_cities_get_own_regions_without_small_cells():
    businesses = pd.concat(
        [
            make_businesses("Leith", 56, -3, 100),
            make_businesses("Reno", 39.5, -120, 400),
            make_businesses("Remote", 10, 10, MIN_CELL_COUNT - 1),
            make_businesses("Unknown", np.nan, np.nan, 50),
        ]
    )
    regions = compute_regions(businesses)
    assert [set(region.cells["city"]) for region in regions] == [{"Reno"}, {"Leith"}]
    for region, count in zip(regions, (400, 100), strict=True):
        assert region.cells["count"].min() >= MIN_CELL_COUNT and region.cell_kilometers <= 5
        assert 0.75 * count <= region.cells["count"].sum() <= count


def test_map_names_no_city_with_few_businesses():
    businesses = pd.DataFrame({"city": [*"aaaabbb", None], "latitude": 40.0, "longitude": 8.0})
    [region] = compute_regions(businesses)
    assert region.cells["count"].tolist() == [8] and region.cells["city"].isna().all()
    assert (
        compute_regions(businesses.assign(latitude=0.0, longitude=0.0))
        == compute_regions(businesses[:0])
        == []
    )


def test_win_requires_effect_size_and_matches_interval_behind_best():
    evaluator = make_rating_evaluator({"worst": 1.0, "best": 0.9, "twin": 0.901})
    pairs = evaluator.compare_pairs()
    names, outcomes = compute_outcomes(pairs, is_error=True)
    assert names == ["best", "twin", "worst"]
    np.testing.assert_array_equal(outcomes, [[np.nan, 0, 1], [0, np.nan, 1], [-1, -1, np.nan]])
    assert -pairs[1]["difference_low"] == pytest.approx(evaluator.compute_rows()[2]["rmse_behind_best_high"])
    untested_pairs = make_rating_evaluator({"a": 0.5, "b": 1.0}, user_count=1).compare_pairs()
    assert compute_outcomes(untested_pairs, is_error=True)[1][0, 1] == 0


def test_pareto_front_keeps_ties_and_drops_dominated_points():
    costs = {"slow": (9, 1), "fast": (1, 5), "twin": (1, 5), "dominated": (2, 5), "middle": (3, 2)}
    assert find_pareto_front(costs) == ["fast", "twin", "middle", "slow"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A business, a\nbusiness's stars. Businesses", "An item, an item's stars. Items"),
        ("Filter: businesses with 2; each business.", "Filter: items with 2; each item."),
        ("business_penalty, side: business, business: false, business.csv, “business”", None),
    ],
)
def test_wording_says_items_and_keeps_identifiers(text, expected):
    assert adapt_wording(text, has_restaurants=False) == (expected or text)
    assert adapt_wording(text, has_restaurants=True) == text


def test_linker_links_first_occurrence_in_prose_and_defines_used_terms():
    linker = TermLinker(
        [
            Term("Fold", "folds?", "It has a <seed>."),
            Term("Seed", "seed", "A number."),
            Term("Hit", "hit", "Unused."),
        ]
    )
    prefix = '<p title="fold"><code>fold</code> manifold '
    assert (
        linker.link_prose(f"{prefix}Folds, fold</p>")
        == f'{prefix}<a class="term" href="#term-fold">Folds</a>, fold</p>'
    )
    assert [(term.name, text.striptags()) for term, text in linker.list_definitions()] == [
        ("Fold", "It has a <seed>."),
        ("Seed", "A number."),
    ]
