"""The recommender's DataFrame interface in the Python API."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from recommend.queries import make_detailed_recommender

from tastegraph import api
from tastegraph.cli import main
from tastegraph.recommend.storage.serialization import SavedRecommender, save_recommender

MODEL = make_detailed_recommender()


def test_dataframe_matches_command_json(tmp_path, caplog):
    save_recommender(tmp_path / "recommender.npz", SavedRecommender(MODEL, {}))
    options = [
        "--user",
        "u005",
        "--user",
        "u010",
        "--like",
        "nodle bros",
        "--near",
        "Northby",
        "--max-price",
        "3",
    ]
    rows = json.loads(
        CliRunner().invoke(main, ["recommend", "--study", str(tmp_path), "--json", *options]).stdout
    )
    model = api.load_recommender(tmp_path)
    frame = model.recommend(["u005", "u010"], like="nodle bros", near="Northby", max_price=3)
    assert isinstance(model, api.Recommender) and len(rows) > 3
    columns = [column for column in rows[0] if column != "people"]
    assert frame[columns].round(3).to_dict("records") == [{key: row[key] for key in columns} for row in rows]
    assert list(frame.predicted_stars_2.round(3)) == [row["people"][1]["predicted_stars"] for row in rows]
    assert frame.attrs["matched"]["nodle bros"] == "Noodle Bros (a chain of 4 places)"
    assert "'nodle bros' matched Noodle Bros" in caplog.text


def test_new_user_ratings_accept_names_or_ids(caplog):
    by_id = MODEL.recommend_for(stars={"b012": 5, "b047": 1}, top=4, city="Northby")
    by_name = MODEL.recommend_for(pd.Series({"cafe ole": 5, "Table 47": 1}), 4, city=["Northby"])
    assert by_id.equals(by_name) and len(by_id) == 4 and not caplog.text


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ({"Table 2": "five"}, "should be a number"),
        ({"Table 2": float("nan")}, "outside the scale"),
        (["u005", {}], "person 2 has no ratings"),
        (pd.DataFrame({"name": ["Table 2"], "stars": [5]}), "not a DataFrame"),
    ],
)
def test_invalid_users_are_rejected(users, message):
    with pytest.raises(api.InputError, match=message):
        MODEL.recommend(users)


def test_repr_summarizes_recommender():
    assert repr(MODEL) == "<Recommender: HybridRanker for 300 users and 60 businesses>"
