"""The prefixes of the members' rules, and the members that a cluster job includes."""

import pytest
from graphs import DEFAULTS
from project import merge_configs

from tastegraph.config.command_line import Command
from tastegraph.config.comparison import Comparison


@pytest.fixture
def comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    studies = {"a b": {}, "a-b": {}, "2013": {}, "remote": {"data": "http://127.0.0.1/data.zip"}}
    return Comparison(merge_configs(DEFAULTS, {"compare": {"studies": studies}}))


def test_prefixes_are_unique_identifiers(comparison):
    expected = ["a_b_seed0_", "study1_a_b_seed0_", "study2_2013_seed0_", "remote_seed0_"]
    assert comparison.studies_by_prefix == dict(zip(expected, comparison.studies, strict=True))


def test_rule_selects_its_member_and_the_owner_of_its_data(comparison):
    assert list(comparison.select_studies(["study2_2013_seed0_split"])) == [
        "a_b_seed0_",
        "study2_2013_seed0_",
    ]
    assert list(comparison.select_studies(["remote_seed0_split"])) == ["remote_seed0_"]
    for rule_names in ([], ["remote_seed0_split", "user_rule"]):
        assert comparison.select_studies(rule_names) == comparison.studies_by_prefix


def test_flag_values_end_at_the_next_flag():
    command = Command(["--config", "seed=1", "--allowed-rules", "first", "second", "--cores", "2"])
    assert command.get_values("--allowed-rules") == ["first", "second"]
    assert command.get_values("--until") == []
