"""The YAML form of a config, for `config` and for the report that prints it."""

from collections.abc import Mapping
from typing import Any

import yaml

TEXT_TABLES = frozenset({"tokens", "texts"})  # the values of `required_tables` that request review text
IMPORT_KEYS = {"methods": "predictions", "rankers": "lists"}  # replaces `model` in an imported entry


def is_null(value: Any) -> bool:
    """Returns whether `value` is None, or null as the string that `--config` passes on."""
    return value is None or (isinstance(value, str) and value in ("null", "None", "~"))


def dump_config(config: Mapping[str, Any]) -> str:
    """Returns `config` as the text of a YAML file."""
    return yaml.safe_dump(config, allow_unicode=True, default_flow_style=None, width=100)
