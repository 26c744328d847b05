"""Tabulates the RMSE and MAE that a paper published beside those of the study."""

from collections.abc import Iterator

from tastegraph.report.components import Cell, PageTable
from tastegraph.report.numbers import MISSING
from tastegraph.report.results import Results

PAPER_SCALE = [1, 5]  # an error on another scale is not comparable with the papers'
METRICS = ("rmse", "mae")


def make_tables(results: Results) -> Iterator[tuple[PageTable, str]]:
    """Yields a table and its note for each paper that published MAEs and has a method in `results`."""
    scores_by_method = {row["method"]: row for row in results.methods.scores}
    for name, paper in results.papers.items():
        if "mae" not in paper or list(results.config["scale"]) != PAPER_SCALE:
            continue
        rows = []
        for method in (*paper["rmse"], *paper["forms"]):
            if scores := scores_by_method.get(method):
                published_method = paper["forms"].get(method, method)
                values = [
                    value
                    for metric in METRICS
                    for value in (paper[metric].get(published_method), scores[metric])
                ]
                cells = (Cell(MISSING if value is None else f"{value:.3f}", value) for value in values)
                rows.append([results.methods.make_name_cell(method), *cells])
        claim = results.get_claims(name)[0]
        comparability = (
            "The data and the protocol are the paper's."
            if claim["same_data"] and claim["same_protocol"]
            else "This study's data or protocol is not the paper's, so the columns are only a rough guide."
        )
        table = PageTable(
            f"published-{name.split()[0].lower()}",
            f"The errors that {name} published, beside this study's. {comparability}",
            ["Method", "Published RMSE", "RMSE here", "Published MAE", "MAE here"],
            rows,
            context=results.table_context,
        )
        if rows:
            yield table, paper["mae_note"]
