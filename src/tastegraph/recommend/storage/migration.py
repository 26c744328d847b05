"""Migrates the stored state of format 1 to format 2, which format 3 extends. No recommendation changes.

Every string in this module is a stored class tag or key (`stored` in `schema`), never a Python name.
"""

from typing import Any

import numpy as np

from tastegraph.rankers.factors.base import compute_moments
from tastegraph.rankers.products import SparseOperator
from tastegraph.recommend.recommender import encode_ids


def migrate_format_1(tag: str, state: dict[str, Any]) -> dict[str, Any]:
    """Returns the format-2 state of an object with the class tag `tag`.

    Both `state` and the result are indexed by stored key. Their values are already deserialized.
    """
    if tag == "Recommender":
        return state | {"user_ids": encode_ids(state["user_ids"])}
    if tag == "Catalogue":
        null_column = [None] * len(state["ids"])
        return state | {"addresses": null_column, "prices": null_column}
    state = state | {"days_": None}
    if "hops_" in state:
        return state | {"hops_": list(map(SparseOperator, state["hops_"]))}
    if tag == "Als":
        return state | {"moments_": compute_moments(state["factors_"])}
    if tag == "Blend":
        # Format 1 stored the weighted item priors and the penalties as one sum: it becomes a single prior.
        item_scores = state.pop("shared_scores_")
        return state | {
            "standing_": item_scores[None],
            "penalties_": np.zeros_like(item_scores),
            "weights_": np.r_[state["weights_"][:-2], 1],
            "candidates": 0,
            "network_": None,
            "discovery": 0.0,
            "devotion": 0.0,
            "devotion_": None,
            "reads_calendar": False,
        }
    return state
