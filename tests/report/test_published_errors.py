"""The report shows a paper's published errors beside the study's."""

import csv

from report.fixtures import extract_downloads, extract_text, make_results, render_study


def test_published_mae_is_beside_measured_mae():
    results = make_results({"naive_baseline": 1.2, "projection": 1.3, "hybrid_selected": 1.1})
    page = render_study(results)
    rows = csv.DictReader(extract_downloads(page)["s-published-sawant.csv"].splitlines())
    measured_mae = {row["method"]: row["mae"] for row in results.methods.scores}
    assert [(row["Method"], row["Published MAE"], float(row["MAE here"])) for row in rows] == [
        (method, published_mae, measured_mae[method])
        for method, published_mae in (
            ("naive_baseline", "1.2589"),
            ("projection", "0.9422"),
            ("hybrid_selected", ""),
        )
    ]
    assert "stray square root" in extract_text(page) and "only a rough guide" in extract_text(page)
