"""Reads the papers' published results, and compares a study's data and configuration with theirs."""

import json
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import yaml

CLAIMS_FILE = Path(__file__).with_name("claims.yaml")
_COUNT_TOLERANCE = 0.05  # relative; Yelp's releases differ by far more in each count

Paper = Mapping[str, Any]  # an entry of claims.yaml


class StudyCount(StrEnum):
    """The keys of a claim's `needs` and of `counts` in evaluation.json. claims.csv quotes the values."""

    RATINGS = "ratings"
    USERS = "users"
    BUSINESSES = "businesses"
    CUISINES = "cuisines"
    STYLED_RATINGS = "ratings with a known style"


def read_papers() -> dict[str, Paper]:
    """Returns the entries of claims.yaml by paper name."""
    return yaml.safe_load(CLAIMS_FILE.read_bytes())


def get_published_rmse(paper: Paper, method: str) -> float:
    """Returns the RMSE that `paper` reports for `method`, or for the method of which it is a variant."""
    return paper["rmse"][paper["forms"].get(method, method)]


def get_paper_methods(paper: Paper) -> set[str]:
    """Returns the names of the methods of `paper`, including this project's variants of them."""
    return {*paper["rmse"], *paper["forms"]}


def matches_release(
    release_counts: Mapping[str, Any], raw_counts: Mapping[str, Any], synthetic: bool
) -> bool:
    """Returns whether a study's data is a published release, within `_COUNT_TOLERANCE`.

    Args:
        release_counts: The release's `ratings`, `users` and `businesses` counts.
        raw_counts: The study's counts before filtering: the first entry of funnel.json.
        synthetic: Whether the study's data is synthetic, in which case it matches no release.
    """
    keys = ("ratings", "users", "businesses")
    return not synthetic and all(
        abs(raw_counts[key] / release_counts[key] - 1) <= _COUNT_TOLERANCE for key in keys
    )


def diff_settings(expected: Mapping[str, Any], actual: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Returns a phrase for each key of `expected` that has a different value in `actual`.

    Nested mappings are compared recursively, and `prefix` is their dotted path. Keys that are missing from
    `actual` are ignored.
    """
    differences = []
    for key, value in expected.items():
        if key not in actual:
            continue
        if isinstance(value, Mapping) and isinstance(actual[key], Mapping):
            differences += diff_settings(value, actual[key], f"{prefix}{key}.")
        elif _format_value(value).casefold() != _format_value(actual[key]).casefold():
            differences.append(f"{prefix}{key} is {_format_value(actual[key])}, not {_format_value(value)}")
    return differences


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        value = value.get("model", value)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False).replace('"', "")
