"""Saving and loading `recommender.npz`.

The version that introduced each format wrote its fixture from generated ratings, so never regenerate one.
`format_1/` is from 0.1.0. `format_2/` is from 0.2.0 and contains each of its tags, and `format_3/` contains
each tag that format 3 adds. `lists.json` has the output of `tastegraph recommend --json`. `scores.npy` has
the scores of `SCORED_USERS` from the top-level ranker and then from each of its components.
"""

import json
import re
import subprocess
import sys
from copy import deepcopy
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from ranking.synthetic_data import get_recommender, make_ratings
from recommend.queries import recommend_for_user

from tastegraph.cli import main
from tastegraph.errors import InputError
from tastegraph.rankers.popularity.most_popular import Popularity
from tastegraph.recommend.batch import compute_all_lists
from tastegraph.recommend.storage.schema import FORMAT_VERSION, SCHEMAS_BY_TAG
from tastegraph.recommend.storage.serialization import SavedRecommender, load_recommender, save_recommender

FORMAT_1 = Path(__file__).with_name("format_1")
FORMAT_2 = Path(__file__).with_name("format_2")
FORMAT_3 = Path(__file__).with_name("format_3")
SCORED_USERS = np.array([5, 41], np.int32)
FORMAT_3_TAGS = {"Forecast", "Markov", "SequenceEmbedding", "SequenceFeatures", "SimilarText", "TermIndex"}


@pytest.fixture
def path(tmp_path):
    save_recommender(tmp_path / "recommender.npz", SavedRecommender(get_recommender(), {}))
    return tmp_path / "recommender.npz"


def get_error_message(path):
    with pytest.raises(InputError) as error_info:
        load_recommender(path)
    return str(error_info.value)


def replace_members(path, **changes):
    with np.load(path) as file:
        arrays = dict(file) | changes
    np.savez(path, **arrays)


def read_manifest(path):
    """Returns the manifest with each array reference replaced by the array's dtype, shape and bytes."""
    with np.load(path) as archive:

        def resolve_array(node):
            if "array" not in node:
                return node
            array = archive[node["array"]]
            return array.dtype.str, array.shape, array.tobytes()

        return json.loads(archive["outline"].tobytes(), object_hook=resolve_array)


def read_class_tags(directory):
    with np.load(directory / "recommender.npz") as archive:
        return set(re.findall(r'"class":"(\w+)"', archive["outline"].tobytes().decode()))


def get_statistics_clause(row):
    """Returns the last clause of a reason. The others are derived by the current code, and are not stored."""
    return row["reason"].split("; ")[-1].lower()


@pytest.mark.parametrize("case", json.loads((FORMAT_1 / "lists.json").read_bytes()))
def test_format_1_reproduces_lists_before_and_after_resaving(case, monkeypatch, tmp_path):
    monkeypatch.chdir(FORMAT_1)
    save_recommender(tmp_path / "recommender.npz", load_recommender(FORMAT_1 / "recommender.npz"))
    for study in (FORMAT_1, tmp_path):
        result = CliRunner().invoke(main, ["recommend", "--study", str(study), "--json", *case["arguments"]])
        for row, expected in zip(json.loads(result.stdout), case["list"], strict=True):
            assert {key: row[key] for key in expected} == expected | {"reason": row["reason"]}
            assert re.search(r"verages \d\.\d over \d+ ratings?$", row["reason"])


def test_format_1_restores_all_fields():
    model, sources = load_recommender(FORMAT_1 / "recommender.npz")
    assert sources == {"ratings.parquet": "0" * 64}
    for instance in (model, model.catalog):
        assert vars(instance).keys() == {field.name for field in fields(instance)} - {"term_index_factory"}
    ratings = make_ratings(80)
    assert [user.decode() for user in model.user_ids] == list(ratings.user_ids)
    assert model.histories.data.tolist() == ratings.stars.tolist()
    assert compute_all_lists(model, 5).min() >= 0
    assert len(model.recommend(["u005", {"Noodle Bros": 5}], 3, near="Table 20")) == 3


@pytest.mark.parametrize(
    ("directory", "case"),
    [
        (directory, case)
        for directory in (FORMAT_2, FORMAT_3)
        for case in json.loads((directory / "lists.json").read_bytes())
    ],
)
def test_fixture_reproduces_lists(directory, case, monkeypatch):
    monkeypatch.chdir(directory)
    result = CliRunner().invoke(main, ["recommend", "--study", str(directory), "--json", *case["arguments"]])
    rows = json.loads(result.stdout)
    assert list(map(get_statistics_clause, rows)) == list(map(get_statistics_clause, case["list"]))
    for row in (*rows, *(expected_rows := deepcopy(case["list"]))):
        for record in (row, *row["people"]):
            del record["reason"]
    assert rows == expected_rows


@pytest.mark.parametrize("directory", [FORMAT_2, FORMAT_3])
def test_fixture_reproduces_scores_of_every_component(directory):
    """The lists alone do not test a component whose learned weight is 0."""
    ranker = load_recommender(directory / "recommender.npz").recommender.ranker
    actual = [component.scores(SCORED_USERS) for component in [ranker, *ranker.components_]]
    np.testing.assert_allclose(actual, np.load(directory / "scores.npy"), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("directory", [FORMAT_1, FORMAT_2])
def test_earlier_formats_load_as_models_without_an_order(directory):
    ranker = load_recommender(directory / "recommender.npz").recommender.ranker
    assert ranker.sequence_features_ is None
    assert all(model.lags_ is None and not model.is_sequential for model in [ranker, *ranker.components_])


def test_fixtures_contain_every_class_tag():
    assert read_class_tags(FORMAT_2) == SCHEMAS_BY_TAG.keys() - FORMAT_3_TAGS
    assert read_class_tags(FORMAT_3) >= FORMAT_3_TAGS


@pytest.mark.parametrize("directory", [FORMAT_2, FORMAT_3])
def test_resaving_preserves_every_tag_key_and_value(directory, tmp_path):
    save_recommender(tmp_path / "recommender.npz", load_recommender(directory / "recommender.npz"))
    assert read_manifest(tmp_path / "recommender.npz") == read_manifest(directory / "recommender.npz")


def test_loading_imports_no_unused_ranker(tmp_path):
    path = tmp_path / "recommender.npz"
    save_recommender(path, SavedRecommender(get_recommender("popularity"), {}))
    script = (
        f"import pathlib, sys; from {load_recommender.__module__} import load_recommender;"
        "load_recommender(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    modules = {tag: schema.import_path.partition(":")[0] for tag, schema in SCHEMAS_BY_TAG.items()}
    assert modules["Popularity"] in imported
    assert {modules[tag] for tag in ("Als", "Blend", "Ease", "Embedding", "Network")}.isdisjoint(imported)
    assert "numba" not in imported


@pytest.mark.parametrize(
    ("original", "replacement"),
    [(b'"caution":1.0,', b""), (b'"caution":', b'"unknown":0,"caution":')],
    ids=["missing", "unknown"],
)
def test_missing_or_unknown_state_key_is_rejected(path, original, replacement):
    with np.load(path) as archive:
        manifest = archive["outline"].tobytes()
    assert original in manifest
    replace_members(path, outline=np.frombuffer(manifest.replace(original, replacement), np.uint8))
    assert "is corrupt" in get_error_message(path)


@pytest.mark.parametrize("name", ["popularity", "rp3beta", "als", "blend"])
def test_round_trip_preserves_lists_and_saving_is_deterministic(tmp_path, name):
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    save_recommender(first, SavedRecommender(get_recommender(name), {}))
    assert recommend_for_user(load_recommender(first).recommender, "u005") == recommend_for_user(
        get_recommender(name), "u005"
    )
    save_recommender(second, SavedRecommender(get_recommender(name), {}))
    assert first.read_bytes() == second.read_bytes()


def test_stored_keys_of_default_recommender(path):
    """If this fails, existing files would be misread: increment FORMAT_VERSION and add a migration."""
    keys_by_tag = {}

    def record_keys(node):
        if "class" in node:
            keys_by_tag[node["class"]] = " ".join(node["state"])
        return node

    with np.load(path, allow_pickle=False) as file:
        assert not any(array.dtype.hasobject for array in file.values())
        json.loads(file["outline"].tobytes(), object_hook=record_keys)
    assert FORMAT_VERSION == 3
    assert keys_by_tag == {
        "Recommender": "business_stars catalogue histories ranker relevant_stars scale user_ids user_penalty",
        "Catalogue": "addresses categories chains cities counts cuisines families ids is_open means names "
        "positions prices",
        "Blend": "candidates caution days_ devotion devotion_ discovery histories_ lags_ network_ parts_ "
        "penalties_ poor_stars prior_ratings rated_ reads_calendar relevant_stars scale_ seed standing_ "
        "temporal weights_",
        "Devotion": "members usual weights",
        "Als": "confidence days_ factors factors_ graded gram_ histories_ lags_ moments_ penalty rated_ "
        "rounds scale_ seed",
        "Spreading": "alpha beta days_ graded histories_ hops_ lags_ rated_ scale_",
        "Nearby": "days_ distance_km graded half_life histories_ hops_ lags_ rated_ scale_",
        "SameKind": "days_ graded histories_ hops_ lags_ rated_ scale_",
        "Trending": "counts_ days_ half_life histories_ lags_ rated_ scale_",
        "Hop": "matrix",
    }


def test_newer_format_is_rejected(path):
    replace_members(path, format=4, outline=np.zeros(1))
    error = get_error_message(path)
    assert "format 4, and this tastegraph reads 1 to 3. Upgrade" in error


@pytest.mark.parametrize("end_offset", [0, 3, 5000, -100])
def test_truncated_file_is_rejected(path, end_offset):
    path.write_bytes(path.read_bytes()[:end_offset])
    assert "is corrupt" in get_error_message(path)


def test_any_shortened_array_is_rejected(path):
    with np.load(path) as file:
        arrays = dict(file)
    for name in (name for name in arrays if name.startswith("array")):
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        assert "is corrupt" in get_error_message(path)


@pytest.mark.parametrize("version", [1, 2])
def test_shortened_array_without_recorded_shapes_is_rejected_or_unused(path, version):
    with np.load(FORMAT_1 / "recommender.npz" if version == 1 else path) as file:
        arrays = {name: file[name] for name in file if name != "shapes"}
    np.savez(path, **arrays)
    expected = compute_all_lists(load_recommender(path).recommender, 5)
    for name in (name for name in arrays if name.startswith("array")):
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        try:
            model = load_recommender(path).recommender
        except InputError as error:
            assert "is corrupt" in str(error)
        else:
            np.testing.assert_array_equal(compute_all_lists(model, 5), expected)


def test_only_known_classes_are_saved_or_loaded(path):
    class CustomRanker(Popularity):
        pass

    with pytest.raises(InputError, match="CustomRanker cannot be saved"):
        save_recommender(path, SavedRecommender(replace(get_recommender(), ranker=CustomRanker()), {}))
    manifest = json.dumps({"recommender": {"class": "CustomRanker", "state": {}}, "sources": {}})
    replace_members(path, outline=np.frombuffer(manifest.encode(), np.uint8))
    assert "not a saved recommender" in get_error_message(path)
