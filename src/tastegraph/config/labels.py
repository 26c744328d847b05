"""The labels `description` and `family` of an entry. Only the report reads them."""

from collections.abc import Mapping
from typing import Any

from tastegraph.config.defaults import load_default_config
from tastegraph.config_format import is_null

LABEL_KEYS = ("description", "family")


def drop_inherited_labels(section: str, name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `entry` without the labels that it inherited from a different model.

    A config that assigns another `model` to the default entry `section`.`name` inherits that entry's labels
    in the merge, although they describe the default model.
    """
    default_entry = load_default_config().get(section, {}).get(name) or {}
    labels = {key: default_entry[key] for key in LABEL_KEYS if key in default_entry}
    if entry.get("model") == default_entry.get("model"):
        return dict(entry)
    return {key: value for key, value in entry.items() if key not in labels or value != labels[key]}


def extract_labels(entry: Mapping[str, Any]) -> dict[str, str]:
    """Returns the non-null labels of `entry`, with whitespace collapsed."""
    return {key: " ".join(str(entry[key]).split()) for key in LABEL_KEYS if not is_null(entry.get(key))}


def get_docstring_summary(estimator_class: type) -> str:
    """Returns the first paragraph of the docstring of `estimator_class`, or "" if it has none.

    The generated docstring of a dataclass, which is its signature, does not count.
    """
    text = (estimator_class.__doc__ or "").strip().partition("\n\n")[0]
    return "" if text.startswith(f"{estimator_class.__name__}(") else " ".join(text.split())
