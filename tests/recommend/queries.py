"""Helpers that query a recommender fitted on the synthetic ratings."""

from dataclasses import replace

from ranking.synthetic_data import BUSINESSES, get_recommender

from tastegraph.data.business.chains import assign_chains
from tastegraph.recommend.query.dataframes import build_request


def run_query(model, users=None, top=10, **options):
    return model.handle_request(build_request(users, top, **options))


def recommend_for_user(model, user, top=10, **options):
    return run_query(model, user, top, **options).rows


def recommend_for_new_user(model, stars, top=10, **options):
    """Returns the rows for a cold-start user. `stars` maps business codes to ratings."""
    return run_query(model, {f"b{code:03}": value for code, value in stars.items()}, top, **options).rows


def get_codes(rows):
    return [int(row.business_id[1:]) for row in rows]


def make_detailed_recommender(names=(), **columns):
    """Returns the default test recommender with addresses and prices.

    `names` maps business codes to replacement names, and `columns` replaces entire catalog columns.
    """
    model = get_recommender()
    original = model.catalog
    details = {
        "names": [dict(names).get(code, name) for code, name in enumerate(original.names)],
        "addresses": [f"{code + 100} {['Elm', 'Oak', 'Ash'][code // 3 % 3]} Street" for code in BUSINESSES],
        "prices": [int(code % 5) or None for code in BUSINESSES],
    }
    catalog = replace(original, **details | columns)
    return replace(
        model, catalog=replace(catalog, chain_ids=assign_chains(catalog.names, original.categories))
    )
