"""Validates the structure and the size of a sweep's definition, without importing a model."""

from collections.abc import Mapping
from math import prod
from typing import Annotated, Any

from pydantic import ValidationError

from tastegraph.config.messages import convert_validation_error
from tastegraph.config.schema import Nullable, Section, Sweeps
from tastegraph.config_format import is_null
from tastegraph.errors import InputError, format_close_matches
from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS
from tastegraph.evaluation.sweep_grids import Label, get_score_columns

MAX_POINTS = 5000
MAX_VALUES = 500  # of one hyperparameter, since each value may be a job


class SweepDefinition(Section):
    """A mapping under `sweeps`. docs/sweeps.md documents each key."""

    method: Annotated[str | None, Nullable] = None
    ranker: Annotated[str | None, Nullable] = None
    grid: Any = None  # validated by `parse_grid`
    validation: bool = False


def parse_definition(name: str, raw_definition: Any) -> SweepDefinition:
    """Returns `raw_definition`, the value of `sweeps.<name>`, with every key validated except `grid`."""
    key = f"sweeps.{name}"
    if not isinstance(raw_definition, Mapping):
        raise InputError(
            f"{key}: expected a mapping such as {{method: svd, grid: {{rank: [2, 4]}}}}. Only "
            f"{', '.join(Sweeps.model_fields)} take a list.{format_close_matches(name, Sweeps.model_fields)}"
        )
    if not (name.isidentifier() and name.isascii()):
        raise InputError(f"{key}: a name must consist of letters, digits and _, and start with a letter.")
    if name in BUILT_IN_SWEEPS:
        raise InputError(f"{key}: a built-in sweep already has this name. Choose another.")
    try:
        definition = SweepDefinition.model_validate(raw_definition)
    except ValidationError as error:
        raise convert_validation_error(error, SweepDefinition, key) from None
    if (definition.method is None) == (definition.ranker is None):
        raise InputError(f"{key}: set exactly one of `method` and `ranker`, to the name of an entry.")
    return definition


def parse_grid(raw_grid: Any, section: str, key: str) -> dict[str, list[Label]]:
    """Returns the values of each hyperparameter in `raw_grid`, sorted by name. Null omits a hyperparameter.

    Args:
        raw_grid: The grid, as the user wrote it.
        section: "methods" or "rankers", which determines the score columns.
        key: The dotted config key of `raw_grid`, for error messages.
    """
    items = raw_grid.items() if isinstance(raw_grid, Mapping) else []
    grid = {str(name): values for name, values in items if not is_null(values)}
    if len(grid) not in (1, 2):
        raise InputError(
            f"{key}: expected one or two hyperparameters, each with a list of values, as in "
            f"{{rank: [2, 4]}}. Found: {', '.join(grid) or 'none'}."
        )
    for name, values in grid.items():
        if name in get_score_columns(section, has_validation=True, has_selection=True):
            raise InputError(f"{key}.{name}: a score column has this name. Rename the hyperparameter.")
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"{key}.{name}: expected a list of one or more values, not {values!r}.")
        if len(values) > MAX_VALUES:
            raise InputError(f"{key}.{name}: it has {len(values):,} values, and the limit is {MAX_VALUES}.")
        grid[name] = [value.tolist() if hasattr(value, "tolist") else value for value in values]
        for value in grid[name]:
            if not isinstance(value, str | int | float | None):
                raise InputError(
                    f"{key}.{name}: {value!r} is not allowed: it should be a number, a boolean, a string "
                    "or null."
                )
    if (point_count := prod(map(len, grid.values()))) > MAX_POINTS:
        raise InputError(f"{key}: it has {point_count:,} points, and the limit is {MAX_POINTS:,}.")
    return dict(sorted(grid.items()))
