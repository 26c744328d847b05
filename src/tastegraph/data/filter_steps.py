"""The steps of the filter."""

from enum import StrEnum


class FilterStep(StrEnum):
    """The filter's steps, in order of application. Values appear in funnel.json and `Dataset.funnel`."""

    READ = "reviews read"
    LATEST_REVIEW = "latest review of each pair"
    IN_BUSINESS_FILE = "business is in the business file"
    CATEGORIES = "in the chosen categories"
    STATES = "in the chosen states"
    CITIES = "in the chosen cities"
    THRESHOLDS = "thresholds, one pass"
    REPEATED_THRESHOLDS = "thresholds, repeated until both hold"
