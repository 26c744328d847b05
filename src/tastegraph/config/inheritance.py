"""Expands `extends`, with which an entry (a variant) copies its parent and overrides some keys."""

from collections.abc import Mapping
from typing import Any

from tastegraph.config.commands import COMMAND_MODEL_KEY
from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config_format import is_null
from tastegraph.errors import InputError

type Entry = Mapping[str, Any]


def expand_entries(section: str, entries: Mapping[str, Entry]) -> dict[str, dict[str, Any]]:
    """Returns the raw `entries` of `section`, each with the keys that it inherits. `extends` is kept."""
    expanded: dict[str, dict[str, Any]] = {}
    for name in entries:
        chain = [name]
        while chain[-1] not in expanded and not is_null(parent := entries[chain[-1]].get("extends")):
            key = f"{section}.{chain[-1]}.extends"
            if not isinstance(parent, str) or parent not in entries:
                raise build_unknown_name_error(key, section.removesuffix("s"), parent, entries)
            if parent in chain:
                raise InputError(f"{key}: circular reference: {' -> '.join([*chain, parent])}.")
            chain.append(parent)
        root = chain.pop()
        entry = expanded.setdefault(root, dict(entries[root]))
        for variant in reversed(chain):
            entry = expanded[variant] = override_entry(entry, entries[variant])
            if is_null(entries[variant].get("description")):
                entry["description"] = f"A variant of {entry['extends']}."
    return {name: expanded[name] for name in entries}


def override_entry(parent: Entry, overrides: Entry) -> dict[str, Any]:
    """Returns `parent` with `overrides`. Mappings are merged, and other values are replaced.

    A hyperparameter that `overrides` sets is no longer tuned, and one that it tunes is no longer set. The
    parent's `description` is not inherited, nor is the `family` of another model. A `command` replaces the
    parent's `model`, and the reverse.
    """
    tuned_names = {name for stage in get_stages(overrides.get("tune")) for name in stage}
    fixed_names = overrides.keys() - tuned_names
    dropped_keys = {"description", *tuned_names}
    if _has_other_model(parent, overrides):
        dropped_keys |= {"model", "family", *(["command", "conda"] if _is_command(parent) else [])}
    entry = {key: value for key, value in parent.items() if key not in dropped_keys}
    if isinstance(start := entry.get("start"), Mapping):  # only a non-null value takes precedence over it
        entry["start"] = _drop_keys(start, {name for name in fixed_names if is_null(overrides[name])})
    entry |= {key: _merge_values(entry.get(key), value) for key, value in overrides.items()}
    stages = [_drop_keys(stage, fixed_names) for stage in get_stages(parent.get("tune"))]
    if isinstance(overrides.get("tune"), Mapping):
        entry["tune"] = _override_stages(stages, overrides["tune"])
    elif stages and "tune" not in overrides:
        entry["tune"] = stages
    return entry


def get_stages(tune: Any) -> list[dict[str, Any]]:
    """Returns the grids of `tune` without null values. The resolver reports a malformed `tune`."""
    return [
        {name: values for name, values in grid.items() if not is_null(values)}
        for grid in (tune if isinstance(tune, list | tuple) else [tune])
        if isinstance(grid, Mapping)
    ]


def unset_parent_defaults(variant: Entry, parent: Entry) -> dict[str, Any]:
    """Returns the resolved config `variant`, such that it inherits nothing more from the resolved `parent`.

    A resolved config states its model's defaults, which another model may not accept.
    """
    if not _has_other_model(parent, variant):
        return dict(variant)
    return dict.fromkeys(key for key in parent if key not in (variant.get("start") or {})) | dict(variant)


def _has_other_model(parent: Entry, overrides: Entry) -> bool:
    if _is_command(overrides) and is_null(parent.get("command")):
        return True
    if _is_command(parent) and overrides.get("model") == COMMAND_MODEL_KEY:
        return False
    return "model" in overrides and overrides["model"] != parent.get("model")


def _is_command(entry: Entry) -> bool:
    """Returns whether `entry` runs a command. A user's class may have a hyperparameter of that name."""
    has_command_model = is_null(entry.get("model")) or entry["model"] == COMMAND_MODEL_KEY
    return has_command_model and "{output}" in str(entry.get("command"))


def _merge_values(base: Any, override: Any) -> Any:
    """Merges two mappings recursively, unless they are inline entries of different models."""
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)) or _has_other_model(base, override):
        return override
    if "model" in base or _is_command(base):
        return override_entry(base, override)
    return {**base} | {key: _merge_values(base.get(key), value) for key, value in override.items()}


def _override_stages(stages: list[dict[str, Any]], grid: Entry) -> list[dict[str, Any]]:
    """Puts each hyperparameter of `grid` in the first of `stages` that has it, or else in the last one."""
    stages = stages or [{}]
    for name, values in grid.items():
        first, *others = [stage for stage in stages if name in stage] or stages[-1:]
        first[name] = _merge_values(first.get(name), values)
        for stage in others:
            del stage[name]
    return stages


def _drop_keys(mapping: Entry, keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
