"""Annotated hyperparameter types. Config validation enforces their bounds, so models need not import it."""

from typing import Annotated

from annotated_types import Ge, Gt, Le, MultipleOf

type Count = Annotated[int, Ge(0)]
type PositiveCount = Annotated[int, Ge(1)]
type NonNegative = Annotated[float, Ge(0)]
type Positive = Annotated[float, Gt(0)]
type UnitInterval = Annotated[float, Ge(0), Le(1)]
type WalkLength = Annotated[int, Ge(2), Le(1000), MultipleOf(2)]
