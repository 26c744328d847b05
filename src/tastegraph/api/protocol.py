"""Converts the API's keyword arguments to a validated config."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from tastegraph.api.dataset import Dataset
from tastegraph.config.schema import Config, check_config
from tastegraph.errors import InputError


def build_config(
    data: Dataset,
    *,
    kind: str | None,
    folds: int,
    test_share: float | None,
    window_days: int | None,
    dates: Sequence[str | date],
    **other_keys: Any,
) -> Config:
    """Returns a config with `other_keys` and the split of `data`. See `cross_validate` for the arguments."""
    has_predefined_split = "split" in data.table.column_names
    if has_predefined_split and kind not in (None, "given"):
        raise InputError(
            f"This data has a predefined split, which kind={kind!r} would ignore. Use kind='given'."
        )
    if kind == "temporal" and data.test_share is not None and test_share not in (None, data.test_share):
        raise InputError(
            f"test_share={test_share} conflicts with the cutoff that `filter` set at {data.test_share}."
        )
    split = {
        "kind": kind or ("given" if has_predefined_split else "kfold"),
        "folds": folds,
        "window_days": window_days,
        "dates": dates,
    }
    return check_config(
        {
            "split": split | ({} if test_share is None else {"test_share": test_share}),
            "scale": data.scale,
            **other_keys,
        }
    )
