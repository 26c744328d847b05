"""Display labels of the filter steps."""

from collections.abc import Mapping
from typing import Any

from tastegraph.data.filter_steps import FilterStep


def describe_filter_step(step: str, filter_config: Mapping[str, Any]) -> str:
    """Returns the label of `step`, a `FilterStep` value. `filter_config` is the config's `filter`."""
    minimums = (
        ("users", filter_config["min_user_reviews"]),
        ("businesses", filter_config["min_business_reviews"]),
    )
    return {
        FilterStep.READ: "All that were read",
        FilterStep.LATEST_REVIEW: "Each user's latest of a business",
        FilterStep.IN_BUSINESS_FILE: "Of businesses that have a record",
        FilterStep.CATEGORIES: f"In the category {' or '.join(filter_config['categories'])}",
        FilterStep.STATES: f"In the state {' or '.join(filter_config.get('states', ()))}",
        FilterStep.CITIES: f"In {' or '.join(filter_config['cities'])}",
        FilterStep.THRESHOLDS: "Of "
        + " and ".join(f"{entity} with {minimum}+ ratings" for entity, minimum in minimums if minimum),
        FilterStep.REPEATED_THRESHOLDS: "The last step, repeated until it drops no more",
    }[FilterStep(step)]
