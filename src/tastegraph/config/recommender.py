"""Constraints on the ranker that `recommend.method` selects."""

from tastegraph.config.entries import EstimatorConfig

NO_RECOMMENDER_MESSAGE = (
    "Error: recommend.method is null, so this study has no recommender. To save the default ranker, set "
    "`recommend.method: blend`."
)
NO_RECOMMENDER_OVERRIDES = [{"recommend.method": "blend"}]


def is_serializable(entry: EstimatorConfig) -> bool:
    """Returns whether the ranker `entry` can be saved as `recommender.npz` and serve cold-start users."""
    return not (
        entry.imported_file
        or entry.module_directories
        or {"bpr", "by_stars", "command"} & {*entry.model_keys}
    )
