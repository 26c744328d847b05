"""Detects rows of a ratings table with missing or non-numeric values, and stars outside the scale."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tastegraph.data.readers.columns import ParsedTable
from tastegraph.data.readers.options import ReaderOptions
from tastegraph.errors import InputError

_MAX_PLAUSIBLE_RATING = 100


@dataclass
class InvalidRows:
    """Counts invalid rows over all batches of a table, so that one error reports them all."""

    row_count: int = 0
    counts_by_reason: Counter[str] = field(default_factory=Counter)
    first_message: str = ""

    def record_batch(self, parsed: ParsedTable, missing_masks: dict[str, np.ndarray]) -> np.ndarray:
        """Counts the invalid rows of `parsed`, and returns their mask, of shape (row_count,).

        `missing_masks` maps each field to the mask of rows in which it is missing or not a number.
        """
        self.row_count += parsed.table.num_rows
        is_invalid = np.zeros(parsed.table.num_rows, bool)
        for name, mask in missing_masks.items():
            if count := int(np.count_nonzero(mask & ~is_invalid)):
                suffix = " or not a number" if name == "stars" else ""
                self.counts_by_reason[f"{name} is missing{suffix}"] += count
                is_invalid |= mask
        if not self.first_message and is_invalid.any():
            row_index = int(is_invalid.argmax())
            name = next(name for name, mask in missing_masks.items() if mask[row_index])
            is_blank = not parsed.get_text(name)[row_index].is_valid
            problem = "is missing" if is_blank else f"{parsed.format_value(name, row_index)} is not a number"
            self.first_message = f"{parsed.format_location(row_index)}: {name} {problem}."
        return is_invalid

    def build_error(self) -> InputError:
        """Returns the error that reports the first invalid row and the counts by reason."""
        total = self.counts_by_reason.total()
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.counts_by_reason.items())
        has_valid_rows = total < self.row_count
        hint = (
            "Correct them, or set `invalid_rows: drop` to drop them."
            if has_valid_rows
            else "Check that `columns` has the correct column names."
        )
        return InputError(
            f"{self.first_message} Invalid rows: {total:,} of {self.row_count:,} ({reasons}). {hint}",
            overrides=[{"invalid_rows": "drop"}] if has_valid_rows else [],
        )


def validate_scale(parsed: ParsedTable, stars: np.ndarray, options: ReaderOptions) -> None:
    """Raises `InputError` if a rating is outside `options.scale`, with a hint based on the distribution.

    `stars` has shape (row_count,) and is aligned with the rows of `parsed`.
    """
    low, high = options.scale
    is_outside = (stars < low) | (stars > high)
    if not is_outside.any():
        return
    zero_count = np.count_nonzero(stars[is_outside] == 0)
    unrated_hint = f"0 may mean unrated (rows with 0: {zero_count:,}): set `unrated: 0` to drop those rows."
    if zero_count == np.count_nonzero(is_outside):
        hint = f"{unrated_hint} Only if 0 is the lowest rating, use `scale: [0, {high:g}]`."
        overrides = [{"unrated": "0"}]
    elif _are_counts(stars[stars != 0], high):
        hint = (
            f"The values are integers up to {stars.max():,.0f} with a median of {np.median(stars):,g}, as "
            "counts are. For counts, set `columns.stars: false` to read the rows as visits. If they are "
            "ratings, correct the outliers."
        )
        overrides = [{"columns.stars": "false"}]
    else:
        hint = (
            f"The values range from {stars.min():g} to {stars.max():g}. Correct them, or set "
            "`scale: [LOWEST, HIGHEST]`. If the column is not a rating, set `columns.stars: false` to read "
            "the rows as visits."
        )
        overrides = [{"scale": "[LOWEST, HIGHEST]"}, {"columns.stars": "false"}]
        if zero_count:
            hint += f" {unrated_hint}"
            overrides.append({"unrated": "0"})
    parsed.reject_rows(is_outside, "stars", f"is outside the scale of {low:g} to {high:g}.", hint, overrides)


def _are_counts(values: np.ndarray, highest_rating: float) -> bool:
    """Returns whether `values` are positive integers with a long right tail, which ratings do not have."""
    low, high = values.min(), values.max()
    if low < 0 or high <= highest_rating or (values % 1).any():
        return False
    return bool(high > _MAX_PLAUSIBLE_RATING or np.median(values) < low + (high - low) / 4)
