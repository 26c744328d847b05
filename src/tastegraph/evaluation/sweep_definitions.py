"""The built-in sweeps, which repeat the curves of Sawant's paper. docs/sweeps.md describes sweeps."""

from typing import NamedTuple


class BuiltInSweep(NamedTuple):
    """A sweep of one hyperparameter whose values are a list under `sweeps`."""

    config_key: str  # the key under `sweeps` that lists the values
    method: str  # the method that supplies the other hyperparameters
    hyperparameter: str
    param_overrides: dict[str, int]  # applied to `method` before `hyperparameter` is varied
    tuned_method: str  # the method that selects among the same values on validation data
    axis_label: str
    zero_label: str | None = None  # the legend entry of the value 0


_UNCLUSTERED = {"user_clusters": 0, "business_clusters": 0}
BUILT_IN_SWEEPS = {
    "user_clusters": BuiltInSweep(
        "user_clusters",
        "clustered",
        "user_clusters",
        _UNCLUSTERED,
        "clustered_selected",
        "User clusters (0: no clustering)",
        "No clustering",
    ),
    "business_clusters": BuiltInSweep(
        "business_clusters",
        "clustered",
        "business_clusters",
        _UNCLUSTERED,
        "clustered_selected",
        "Business clusters (0: no clustering)",
        "No clustering",
    ),
    "walk_steps": BuiltInSweep(
        "walk_steps",
        "multistep",
        "steps",
        {"steps": 2},
        "multistep_selected",
        "Walk length on the full graph",
    ),
    "cluster_walk_steps": BuiltInSweep(
        "walk_steps", "hybrid", "steps", {"steps": 2}, "hybrid_selected", "Walk length on the cluster graph"
    ),
}
