"""The storage schema matches the built-in rankers, and keeps Python names out of the file."""

from dataclasses import dataclass, is_dataclass
from functools import cached_property
from importlib import import_module
from pkgutil import resolve_name, walk_packages

import numpy as np
import pytest
from ranking.synthetic_data import make_ratings
from review_texts import add_tokens

from tastegraph import rankers
from tastegraph.rankers.history import HistoryRanker
from tastegraph.recommend.batch import compute_all_lists
from tastegraph.recommend.fitting import build_recommender
from tastegraph.recommend.storage.schema import (
    CLASS_SCHEMAS,
    SCHEMAS_BY_IMPORT_PATH,
    SCHEMAS_BY_TAG,
    ClassSchema,
    Field,
    SchemaMismatchError,
    find_schema,
)
from tastegraph.recommend.storage.serialization import SavedRecommender, load_recommender, save_recommender

RATINGS = add_tokens(make_ratings(80))
USERS = np.arange(RATINGS.n_users, dtype=np.int32)


def build_ranker(tag, **hyperparameters):
    """Builds a ranker from its stored tag. A hyperparameter that is stored is named by its stored key."""
    schema = SCHEMAS_BY_TAG[tag]
    attributes = {field.stored: field.attribute for field in schema.fields}
    arguments = {attributes.get(key, key): value for key, value in hyperparameters.items()}
    return resolve_name(schema.import_path)(**arguments)


# Each class, with every branch of `fit` that sets different attributes or leaves one None.
CASES = [
    ("Als", {"factors": 4, "penalty_ratio": 2.0}),
    ("Als", {"factors": None}),
    ("Blend", {"parts": [build_ranker("Popularity")]}),
    (
        "Blend",
        {
            "parts": [build_ranker("SameKind"), build_ranker("SamePeriod")],
            "candidates": 10,
            "relevant_stars": 4.0,
            "poor_stars": 3.0,
        },
    ),
    ("Blend", {"parts": [build_ranker("Markov")], "candidates": 10, "temporal": True}),
    ("Ease", {}),
    ("Ease", {"exact_up_to": 10, "rank": 4}),
    ("Embedding", {"steps": 2}),
    ("Embedding", {"steps": 2, "factors": 4, "temperature": 0.5}),
    ("Forecast", {}),
    ("GraphFilter", {"low_rank": []}),
    ("GraphFilter", {"decay": 0.5}),
    ("GraphFilter", {"walk": [], "rank": 3}),
    ("ItemKnn", {}),
    ("ItemKnn", {"normalise": True, "similarity": "pearson"}),
    ("Markov", {}),
    ("Nearby", {}),
    ("Nearby", {"decay": 0.5}),
    ("Nearby", {"half_life": 100.0}),
    ("Popularity", {}),
    ("SameKind", {}),
    ("SameKind", {"decay": 0.5}),
    ("SamePeriod", {}),
    ("SamePeriod", {"decay": 0.0}),
    ("SequenceEmbedding", {}),
    ("SequenceEmbedding", {"steps": 2, "factors": 4}),
    ("SimilarText", {}),
    ("SimilarText", {"half_life": 100.0}),
    ("SimilarUsers", {}),
    ("Spreading", {}),
    ("Spreading", {"half_life": 100.0}),
    ("Spreading", {"decay": 0.5}),
    ("Trending", {}),
]


@dataclass
class RenamedClass:
    renamed_attribute: int


RENAMED_SCHEMA = ClassSchema(
    stored="OriginalTag",
    import_path=f"{__name__}:RenamedClass",
    fields=(Field(stored="original_key", attribute="renamed_attribute"),),
)


def test_every_built_in_history_ranker_has_a_schema_and_a_test_case():
    import_paths = {
        f"{module.name}:{value.__qualname__}"
        for module in walk_packages(rankers.__path__, f"{rankers.__name__}.")
        for value in vars(import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, HistoryRanker)
        if value.__module__ == module.name and is_dataclass(value)
    }
    assert import_paths == {SCHEMAS_BY_TAG[tag].import_path for tag, _ in CASES}


def test_tags_keys_and_python_names_are_unique():
    assert len(SCHEMAS_BY_TAG) == len(SCHEMAS_BY_IMPORT_PATH) == len(CLASS_SCHEMAS)
    for schema in CLASS_SCHEMAS:
        assert len({field.stored for field in schema.fields}) == len(schema.fields)
        assert len({field.attribute for field in schema.fields}) == len(schema.fields)


@pytest.mark.parametrize(("tag", "hyperparameters"), CASES)
def test_fitted_ranker_matches_schema_and_round_trips(tag, hyperparameters, tmp_path):
    ranker = build_ranker(tag, **hyperparameters).fit(RATINGS)
    original = build_recommender(ranker, RATINGS)
    expected_lists = compute_all_lists(original, 5)  # before saving, so that cached properties are populated
    save_recommender(tmp_path / "recommender.npz", SavedRecommender(original, {}))
    loaded = load_recommender(tmp_path / "recommender.npz").recommender

    assert type(loaded.ranker) is type(ranker)
    assert {
        name
        for name in vars(loaded.ranker).keys() ^ vars(ranker).keys()
        if not isinstance(getattr(type(ranker), name, None), cached_property)
    } == set(find_schema(ranker).transient_attributes)
    for name, value in vars(loaded.ranker).items():
        if value is None or isinstance(value, int | float):
            assert value == getattr(ranker, name), name
    np.testing.assert_array_equal(loaded.ranker.scores(USERS), ranker.scores(USERS))
    np.testing.assert_array_equal(compute_all_lists(loaded, 5), expected_lists)


def test_stored_key_is_independent_of_attribute_name():
    assert RENAMED_SCHEMA.extract_state(RenamedClass(3)) == {"original_key": 3}
    assert RENAMED_SCHEMA.restore_instance({"original_key": 3}) == RenamedClass(3)


def test_undeclared_attribute_raises():
    instance = RenamedClass(3)
    instance.extra = 4
    with pytest.raises(SchemaMismatchError, match=r"undeclared attributes \['extra'\]"):
        RENAMED_SCHEMA.extract_state(instance)


def test_missing_attribute_raises():
    instance = RenamedClass(3)
    del instance.renamed_attribute
    with pytest.raises(SchemaMismatchError, match=r"missing attributes \['renamed_attribute'\]"):
        RENAMED_SCHEMA.extract_state(instance)
