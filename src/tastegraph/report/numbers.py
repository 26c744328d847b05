"""Formats numbers for tables and sentences. None is formatted as `MISSING` unless stated otherwise."""

MINUS = "\N{MINUS SIGN}"
MISSING = "\N{EN DASH}"


def format_score(value: float | None) -> str:
    """Formats `value` with four decimals."""
    return MISSING if value is None else f"{value:z.4f}".replace("-", MINUS)


def format_signed(value: float | None) -> str:
    """Formats `value` with four decimals and an explicit sign."""
    return MISSING if value is None else f"{value:+z.4f}".replace("-", MINUS)


def is_displayed_as_zero(value: float) -> bool:
    """Returns whether `format_score` rounds `value` to zero."""
    return format_score(value) == format_score(0)


def format_interval(low: float | None, high: float | None) -> str:
    """Formats the interval [`low`, `high`], or returns "no interval" if `low` is None."""
    return "no interval" if low is None else f"{format_score(low)} to {format_score(high)}"


def format_percent(fraction: float | None) -> str:
    """Formats `fraction` as a percentage with one decimal. Only exactly 0 and 1 give 0.0% and 100.0%."""
    if fraction is None:
        return MISSING
    return "<0.1%" if 0 < fraction < 0.0005 else ">99.9%" if 0.9995 <= fraction < 1 else f"{fraction:.1%}"


def format_number(value: float | None) -> str:
    """Formats an integer `value` with thousands separators, and any other with four decimals."""
    return f"{value:,}" if isinstance(value, int) else format_score(value)


def format_duration(value: float | None) -> str:
    """Formats `value`, a duration in seconds."""
    if value is None:
        return MISSING
    if value < 0.05:
        return "<0.1 s"
    return f"{value:,.0f} s" if value >= 100 else f"{value:.1f} s"
