"""Compares the papers' published RMSEs with the global mean's, and tabulates the cold-start diagnostic."""

from collections.abc import Iterator

from tastegraph.report.components import Cell, PageTable
from tastegraph.report.results import Results
from tastegraph.report.sections.published_errors import PAPER_SCALE
from tastegraph.report.tables.result_tables import describe_data

SAWANT, HA = "Sawant 2013", "Ha 2014"


def describe_mean_comparisons(results: Results) -> Iterator[str]:
    """Yields a paragraph for each paper for which `results` has an RMSE of the global mean."""
    if list(results.config["scale"]) != PAPER_SCALE:
        return
    if results.cold_start and results.cold_start["methods"] and SAWANT in results.papers:
        protocol_clause = "With no filter and a random 10% tested, as in that paper"
        yield _describe_mean_comparison(
            results,
            SAWANT,
            protocol_clause,
            results.cold_start["overall_mean"],
            results.get_claims(SAWANT)[0]["same_data"],
        )
    for row in results.methods.scores:
        method_config = results.methods.configs[row["method"]]
        if HA in results.papers and (
            method_config.get("model"),
            method_config.get("user"),
            method_config.get("business"),
        ) == (
            "means",
            False,
            False,
        ):
            claim = results.get_claims(HA)[0]
            yield _describe_mean_comparison(
                results, HA, "In this study", row["rmse"], claim["same_data"] and claim["same_protocol"]
            )
            break


def make_diagnostic_table(results: Results) -> PageTable | None:
    """Returns the cold-start diagnostic's table, or None if it did not run or found no cold-start user."""
    if not (results.cold_start and results.cold_start["methods"] and SAWANT in results.papers):
        return None
    if not results.cold_start["cold_share"]:
        return None
    published_rmse = results.papers[SAWANT]["rmse"]
    rows = [
        [
            results.methods.make_name_cell(row["method"]),
            *(
                Cell(f"{value:.2f}", value)
                for value in (
                    row["correct"],
                    row["zero_mean_clipped"],
                    row["zero_mean"],
                    published_rmse[row["method"]],
                )
            ),
        ]
        for row in results.cold_start["methods"]
    ]
    return PageTable(
        "cold-start",
        "RMSE by the mean that unseen users are given. This is a test of its own, with no filter, so its "
        "errors may differ from the study's others.",
        ["Method", "Given the overall mean", "Given 0, then kept on the scale", "Given 0", "Published"],
        rows,
        context=f"Data: {describe_data(results.protocol, results.summary)}. A mean of 0 is one possible "
        f"cause of the errors in {SAWANT}, and no account of what the author did.",
    )


def _describe_mean_comparison(
    results: Results, paper: str, protocol_clause: str, mean_rmse: float, is_comparable: bool
) -> str:
    errors = results.papers[paper]["rmse"].values()
    higher_count = sum(error > mean_rmse for error in errors)
    text = (
        f"{paper} reports RMSEs from {min(errors):.2f} to {max(errors):.2f}. "
        f"{protocol_clause}, predicting the "
        f"overall mean scores {mean_rmse:.2f}. That is better than {higher_count or 'none'} of the paper's "
        f"{len(errors)} figures"
    )
    return text + (
        ", on the same data."
        if is_comparable
        else ", but the two studies differ, so this is only a rough guide."
    )
