"""Errors that both the filter and the validation before any job raise."""

from tastegraph.errors import InputError

_EMPTY_FILTER = "{categories: [], cities: [], states: [], min_user_reviews: 0, min_business_reviews: 0}"


def build_filter_error(cause: str) -> InputError:
    """Returns an error with the sentence `cause`, which suggests disabling the whole filter."""
    return InputError(f"{cause} Set `filter: {_EMPTY_FILTER}`.", overrides=[{"filter": _EMPTY_FILTER}])


def build_missing_business_file_error(key: str, has_given_split: bool) -> InputError:
    """Returns the error for a non-empty `filter.<key>` on data without a business file.

    With `has_given_split`, it suggests disabling the whole filter, since no test pair may be dropped.
    """
    cause = f"filter.{key} cannot apply, because the data has no business file."
    if has_given_split:
        return build_filter_error(cause)
    return InputError(f"{cause} Set `filter.{key}: []`.", overrides=[{f"filter.{key}": "[]"}])
