"""The `tastegraph recommend` command."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner
from ranking.synthetic_data import get_recommender
from recommend.queries import make_detailed_recommender, recommend_for_new_user, recommend_for_user

from tastegraph.cli import main
from tastegraph.recommend.storage.serialization import SavedRecommender, compute_checksums, save_recommender

VALID_CSV = "name,stars\nCafé Olé,5\nTable 15,4.5\nTable 47,1\n"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = tmp_path / "results/town"
    (directory / "data").mkdir(parents=True)
    (directory / "data/ratings.parquet").write_text("original content")
    save_recommender(
        directory / "recommender.npz",
        SavedRecommender(get_recommender(), compute_checksums([directory / "data/ratings.parquet"])),
    )
    return directory


def run_command(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["recommend", *arguments], catch_exceptions=False, color=True)
    assert result.exit_code == exit_code, result.output
    assert not (exit_code and result.stdout)
    return result


def run_with_ratings_file(study, text, exit_code=0):
    (study / "ratings.csv").write_bytes(text.encode())
    return run_command("--ratings", str(study / "ratings.csv"), "--json", exit_code=exit_code)


def test_json_output_matches_recommender_for_id_with_leading_dash(study):
    result = run_command("--user", "-dash", "--top", "4", "--city", "northby", "--cuisine", "thai", "--json")
    expected = recommend_for_user(get_recommender(), "-dash", 4, city="Northby", cuisine="Thai")
    assert len(expected) == 4 and result.stderr == ""
    assert json.loads(result.stdout) == [
        row._asdict() | {"predicted_stars": round(row.predicted_stars, 3)} for row in expected
    ]


def test_table_shows_all_fields_without_control_characters(study):
    result, rows = (
        run_command("--user", "u005", "--top", "99"),
        recommend_for_user(get_recommender(), "u005", 99),
    )
    header, first, reason = result.stdout.splitlines()[:3]
    assert header.split() == ["#", "Name", "Cuisine", "City", "Predicted", "stars"]
    top_row = rows[0]
    assert (
        first.split()
        == f"1 {top_row.name} {top_row.cuisine} {top_row.city} {top_row.predicted_stars:.1f}".split()
    )
    assert reason.strip() == top_row.reason
    assert "=1+1" in result.stdout and "\x1b" not in result.stdout
    assert f"Only {len(rows)} left" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["--user", "nobody"], 1, "No user has the id 'nobody'"),
        (["--near", "Table 2", "--near", "Table 8"], 2, "only once"),
        (["--like", "Table 2", "--dislike", "table 2"], 1, "both liked and disliked"),
        (["--user", "u005", "--top", "0"], 2, "--top"),
        (["--user", "u005", "--cuisine", "Tai"], 1, "Did you mean 'Thai'"),
        (["--user", "u005", "--study", "twon"], 1, "Did you mean 'town'"),
        (["--ratings", "absent.csv"], 1, "absent.csv cannot be read"),
    ],
)
def test_invalid_arguments_are_rejected(study, arguments, exit_code, message):
    assert message in run_command(*arguments, exit_code=exit_code).stderr


def test_study_resolves_by_name_or_path(study, monkeypatch):
    (study.parent / "other").mkdir()
    save_recommender(
        study.parent / "other/recommender.npz", SavedRecommender(get_recommender("popularity"), {})
    )
    assert "--study: other, town" in run_command("--user", "u005", exit_code=1).stderr
    by_name = run_command("--user", "u005", "--study", "town").stdout
    assert by_name != run_command("--user", "u005", "--study", "other").stdout
    monkeypatch.chdir(study / "data")
    assert "snakemake recommender" in run_command("--user", "u005", exit_code=1).stderr
    assert run_command("--user", "u005", "--study", str(study)).stdout == by_name


def test_stale_recommender_prints_warning(study):
    (study / "data/ratings.parquet").write_text("original content")
    assert run_command("--user", "u005").stderr == ""
    (study / "data/ratings.parquet").write_text("modified content")
    result = run_command("--user", "u005", "--json")
    assert "older than its study's data" in result.stderr and len(json.loads(result.stdout)) == 10


@pytest.mark.parametrize(
    "text",
    [
        VALID_CSV,
        "business_id,stars\nb012,5\nb015,4.5\nb047,1\n",
        '\ufeffMine\r\n\r\nRating;Restaurant\r\n5;CAFE OLE\r\n;\r\n4,5;" b015"\r\n1;table 47\r\n1;b047\r\n',
        "id,name,stars\n,Café Olé,5\nb015,that Thai place,4.5\n,Table 47,1\n",
    ],
)
def test_equivalent_ratings_file_formats_give_same_list(study, text):
    expected = recommend_for_new_user(get_recommender(), {12: 5, 15: 4.5, 47: 1})
    rows = json.loads(run_with_ratings_file(study, text).stdout)
    assert [(row["business_id"], row["reason"]) for row in rows] == [
        (expected_row.business_id, expected_row.reason) for expected_row in expected
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Table,4\nNowhere,3", ["line 5", "matches several", "id:b0", "line 6", "'Nowhere'"]),
        ("Table 20,6", ["line 5", "outside the scale of 1 to 5"]),
        ("Table 20,five", ["line 5", "not a number"]),
        ("Table 20,", ["line 5", "stars is missing"]),
        (",4", ["line 5", "restaurant is missing"]),
        ("b015,2", ["already has 4.5 stars"]),
        ("#NAME?,2", ["spreadsheet"]),
    ],
)
def test_invalid_or_ambiguous_row_is_rejected(study, row, message):
    error = run_with_ratings_file(study, f"{VALID_CSV}{row}\n", exit_code=1).stderr
    assert all(part in error for part in message), error


def test_city_column_disambiguates_branches(study):
    by_city = run_with_ratings_file(study, "name,city,stars\nNoodle Bros,San Jose,5\n").stdout
    assert by_city == run_with_ratings_file(study, "id,stars\nb036,5\n").stdout
    assert (
        "no 'Table 2' in 'Rome'"
        in run_with_ratings_file(study, "name,city,stars\nTable 2,Rome,5\n", exit_code=1).stderr
    )


def test_incomplete_or_oversized_ratings_file_is_rejected(study):
    assert (
        "no column for the restaurant"
        in run_with_ratings_file(study, "where,stars\nb012,5\n", exit_code=1).stderr
    )
    assert "has no ratings" in run_with_ratings_file(study, "name,stars\n", exit_code=1).stderr
    assert "over the limit" in run_with_ratings_file(study, VALID_CSV * 200_000, exit_code=1).stderr


def test_repeated_user_and_filter_options_all_apply(study):
    for name, row in (("ann", "Table 15,5"), ("bo", "Table 47,2")):
        (study / f"{name}.csv").write_text(f"name,stars\n{row}\n")
    user_options = ["--ratings", str(study / "ann.csv"), "--ratings", str(study / "bo.csv"), "--user", "u005"]
    filters = ["--city", "Northby", "--city", "San Jose", "--cuisine", "Thai", "--cuisine", "Pizza"]
    rows = json.loads(run_command(*user_options, *filters, "--top", "60", "--json").stdout)
    assert [member["person"] for member in rows[0]["people"]] == ["u005", "ann", "bo"]
    assert not {"b015", "b047"} & {row["business_id"] for row in rows}
    assert len({(row["city"], row["cuisine"]) for row in rows}) == 4
    header, first = run_command(*user_options, *filters).stdout.splitlines()[:2]
    assert header.endswith("Stars for u005  Stars for ann  Stars for bo")
    assert first.split()[-3:] == [f"{member['predicted_stars']:.1f}" for member in rows[0]["people"]]


def test_like_and_dislike_options_equal_and_override_file_ratings(study):
    def get_ids(result):
        return [row["business_id"] for row in json.loads(result.stdout)]

    by_file = run_with_ratings_file(study, "name,stars\nCafé Olé,5\nTable 47,1\n")
    by_options = run_command("--like", "cafe oel", "--dislike", "Table 47", "--json")
    assert by_options.stderr == "cafe oel = Café Olé (Northby)\nTable 47 = Table 47 (San José)\n"
    run_with_ratings_file(study, "name,stars\nCafé Olé,5\nTable 47,5\n")
    mixed = run_command("--ratings", str(study / "ratings.csv"), "--dislike", "Table 47", "--json")
    assert get_ids(by_file) == get_ids(by_options) == get_ids(mixed)


def test_table_shows_price_address_and_distance(study):
    save_recommender(study / "recommender.npz", SavedRecommender(make_detailed_recommender(), {}))
    arguments = ["--near", "10.01,20.01", "--within", "2", "--max-price", "$$"]
    header, first = run_command(*arguments).stdout.splitlines()[:2]
    row = json.loads(run_command(*arguments, "--json").stdout)[0]
    assert header.split()[2:7] == ["Cuisine", "Price", "Address", "City", "km"]
    assert f"{'$' * row['price']} {row['address']} Northby {row['distance_km']:.1f}" in " ".join(
        first.split()
    )


def test_implicit_feedback_requires_and_shows_no_stars(study):
    save_recommender(
        study / "recommender.npz", SavedRecommender(replace(get_recommender(), business_stars=None), {})
    )
    assert (
        json.loads(run_with_ratings_file(study, "name\nTable 15\nCafé Olé\n").stdout)[0]["predicted_stars"]
        is None
    )
    assert "stars" not in run_command("--user", "u005", "--user", "u010").stdout.lower()


def test_command_imports_no_heavy_library(study):
    (study / "ratings.csv").write_text(VALID_CSV, encoding="utf-8")
    script = (
        "import sys; from tastegraph.cli import main; assert 'numpy' not in sys.modules;"
        "main(['recommend', '--ratings', 'results/town/ratings.csv'], standalone_mode=False);"
        "assert not {'numba', 'implicit', 'sklearn', 'scipy.optimize'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
