"""Groups variants by their parent, and describes how they differ from it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tastegraph.config.commands import COMMAND_MODEL_KEY
from tastegraph.config.inheritance import Entry, get_stages
from tastegraph.config.labels import LABEL_KEYS
from tastegraph.config_format import is_null

type Variants = dict[str, dict[str, str]]  # parent -> variant -> description of its changes


def group_variants(entries: Mapping[str, Entry], selected_names: Iterable[str]) -> Variants:
    """Returns the variants among `selected_names`. `entries` are expanded, and include every parent."""
    variants: Variants = {}
    for name in sorted(selected_names):
        if not is_null(parent := entries[name].get("extends")):
            variants.setdefault(str(parent), {})[name] = describe_changes(entries[str(parent)], entries[name])
    return dict(sorted(variants.items()))


def list_compared_names(variants: Variants) -> list[str]:
    """Returns the sorted names of all parents and variants."""
    return sorted({*variants, *(name for group in variants.values() for name in group)})


def describe_changes(parent: Entry, variant: Entry) -> str:
    """Returns the keys in which `variant` differs from `parent`, such as "steps: 4; shrinkage: tuned ..."."""
    old, new = _format_entry(parent), _format_entry(variant)
    if "command" in new and new.get("model", COMMAND_MODEL_KEY) == COMMAND_MODEL_KEY:
        old["model"] = new["model"] = COMMAND_MODEL_KEY  # the key `command` implies it
    changes = [
        f"{key}: {new.get(key, 'null')}" for key in sorted({*old, *new}) if old.get(key) != new.get(key)
    ]
    return "; ".join(changes) or "none"


def _format_entry(entry: Entry) -> dict[str, str]:
    """Returns the text of each non-null key of `entry`. A tuned hyperparameter has its values."""
    text_by_key = {
        key: _format_value(value)
        for key, value in entry.items()
        if key not in ("extends", "tune", *LABEL_KEYS) and not is_null(value)
    }
    stages = get_stages(entry.get("tune"))
    for name in {name for stage in stages for name in stage}:
        values = " then ".join(_format_tuned_values(stage[name]) for stage in stages if name in stage)
        text_by_key[name] = f"tuned over {values}"
    return text_by_key


def _format_tuned_values(values: Any) -> str:
    if not isinstance(values, Mapping):
        return _format_value(values)
    options = {
        key: value for key, value in values.items() if key not in ("low", "high") and not is_null(value)
    }
    return f"{values.get('low')} to {values.get('high')}" + f" {_format_value(options)}" * bool(options)


def _format_value(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str).replace('"', "")
