"""The section on the sweeps that the config defines."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from tastegraph.evaluation.sweep_grids import get_skip_reasons
from tastegraph.report.prose import format_code, format_html, strip_directories
from tastegraph.report.results import Results


class SweepSummary(NamedTuple):
    """What the page says about one sweep."""

    name: str
    section: str  # "methods" or "rankers"
    is_heat_map: bool
    note: Markup  # follows the figure's caption
    skip_reasons: list[str]

    @property
    def figure(self) -> str:
        """The name of the sweep's figure."""
        return f"sweep_{self.name}"


def describe_sweeps(
    sweeps: Sequence[Mapping[str, Any]], batches: Mapping[str, Sequence[Mapping[str, Any]]]
) -> list[dict[str, Any]]:
    """Returns each `Sweep.description` in `sweeps` with its `skip_reasons`, from the records in `batches`."""
    return [
        {
            **sweep,
            "skip_reasons": strip_directories(
                get_skip_reasons(record for name in sweep["batches"] for record in batches[name])
            ),
        }
        for sweep in sweeps
    ]


def summarize_sweeps(results: Results) -> list[SweepSummary]:
    """Returns a summary of each sweep in `results.custom_sweeps`."""
    return [
        SweepSummary(
            sweep["name"],
            sweep["section"],
            len(sweep["labels"]) == 2,
            format_html(
                "The sweep {} varies {} of {}.",
                format_code(sweep["name"]),
                Markup(" and ").join(map(format_code, sorted(sweep["labels"]))),
                getattr(results, sweep["section"]).format_link(sweep["entry"]),
            ),
            sweep["skip_reasons"],
        )
        for sweep in results.custom_sweeps
    ]
