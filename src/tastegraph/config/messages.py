"""Converts config validation failures to one-line error messages."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from tastegraph.errors import InputError, format_close_matches

UNSET_HINT = "If a key comes from config.yaml, set it to null."


def build_unknown_name_error(key: str, noun: str, name: Any, allowed: Iterable[str]) -> InputError:
    """Returns the error for an unknown name, with close matches and the allowed names.

    Args:
        key: The dotted config key.
        noun: What `name` identifies, such as "method".
        name: The invalid value.
        allowed: The valid names.
    """
    allowed = sorted(allowed)
    hint = format_close_matches(str(name), allowed)
    return InputError(f"{key}: unknown {noun} {name!r}.{hint} Allowed: {', '.join(allowed) or 'none'}.")


def convert_validation_error(error: ValidationError, schema: Any = None, key: str = "") -> InputError:
    """Returns an `InputError` for the first failure in a pydantic error.

    Args:
        error: The pydantic error.
        schema: The pydantic model that was validated, if any. It supplies the allowed keys.
        key: The dotted config key of the validated value, which prefixes the failure's location.
    """
    details = error.errors()[0]
    path = [part for part in details["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(filter(None, [key, *path]))
    if details["type"] == "extra_forbidden" and schema is not None:
        section: type[BaseModel] = schema
        for part in path[:-1]:
            section = section.model_fields[part].annotation  # type: ignore[assignment]
        return build_unknown_name_error(key, "key", path[-1], section.model_fields)
    if details["type"] in ("model_type", "dict_type"):
        reason = "it should be a mapping"
    elif details["type"] == "multiple_of" and details["ctx"]["multiple_of"] == 2:
        reason = "it should be an even number, 2 or more"
    else:
        reason = details["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return InputError(f"{key}: {details['input']!r} is not allowed: {reason}.")
