"""Colors estimators by family, since no colorblind-safe palette has thirty distinguishable colors."""

from collections.abc import Mapping
from itertools import cycle

NO_FAMILY = "Others"
_FAMILY_COLORS = ("#333333", "#CC79A7", "#E69F00", "#009E73", "#0072B2", "#56B4E9")  # Okabe-Ito palette
_NO_FAMILY_COLOR = "#D55E00"


def assign_colors(families: Mapping[str, str | None]) -> dict[str, str]:
    """Returns a hex color for each estimator name in `families`, which maps names to families.

    Pass every entry of the config, not only those that run, so that all studies get the same colors.
    """
    color_by_family = dict(zip(sorted(filter(None, set(families.values()))), cycle(_FAMILY_COLORS)))
    return {
        name: color_by_family[family] if family else _NO_FAMILY_COLOR for name, family in families.items()
    }
