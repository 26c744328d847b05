"""Downloads match their tables. The tests that need TeX Live or Firefox are opt-in; see docs/report.md."""

import csv
import io
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from graphs import DEFAULTS
from markupsafe import Markup
from report.firefox import launch_firefox, wait_until
from report.fixtures import (
    SAWANT,
    SAWANT_RMSE,
    extract_downloads,
    make_member_rows,
    make_ranking_rows,
    make_results,
    render_comparison,
    render_study,
)

from tastegraph.papers.benchmarks import read_dataset_metadata
from tastegraph.pipeline.job_io.inputs import load_file
from tastegraph.report.comparison.tables import make_comparison_tables
from tastegraph.report.components import Cell, PageTable
from tastegraph.report.tables.result_tables import make_metrics_table, make_ranking_table, render_latex
from tastegraph.report.tables.spreadsheet import write_csv

_, MOVIELENS, YELP2018, _ = read_dataset_metadata()
SPECIAL_TEXT = '*[x] R&D_50% $\\input{x}#~^|<b> "Café"\n\nnext'
NDCG = {name: 0.3 - index / 100 for index, name in enumerate(DEFAULTS["rankers"])}
NUMBER = r"\d[\d,]*\.?\d*"


@pytest.fixture(scope="module")
def results():
    """A study with every default method and ranker, and every table except the benchmark's."""
    rmse = {name: 0.9 + index / 100 for index, name in enumerate(DEFAULTS["methods"])} | SAWANT_RMSE
    rankers = make_ranking_rows(NDCG, "als", cutoffs=[10, 20])
    results = make_results(rmse, rankers, SAWANT["data"], {"ranking": {"cutoffs": [10, 20]}})
    business = {"cuisine": SPECIAL_TEXT, "hit": True, "ratings": 2000, "stars": 4.1}
    errors = {"method": "projection", "correct": 1.2, "zero_mean": 1.7, "zero_mean_clipped": 1.5}
    return replace(
        results,
        protocol=results.protocol | {"data": SPECIAL_TEXT},
        samples=[{"ranker": "als", "user_ratings": 20, "user_cuisines": ["Thai"], "businesses": [business]}],
        cold_start={"cold_share": 0.1, "overall_mean": 1.2, "methods": [errors]},
    )


@pytest.fixture(scope="module")
def pages(results):
    rows = make_member_rows("y", {"b": 0.7, "global_mean": 1.1}, skip_reasons={"a": f"{SPECIAL_TEXT}."})
    for seed in (0, 1):
        rmse = {"a": 0.8 + seed / 10, "global_mean": 1.0}
        rows += make_member_rows("+dates", rmse, make_ranking_rows(NDCG, "als"), seed)
    rows += make_member_rows("z", {"a": 1.2, "global_mean": 1.0})
    claims = [("Sawant 2013", claim["claim"], {"y": "supported"}, "somewhere") for claim in SAWANT["claims"]]
    benchmark_rankers = [row | {"lists": 31668} for row in make_ranking_rows(NDCG, "als", top=20)]
    movielens = {
        "data": MOVIELENS["data"],
        "given_split": MOVIELENS["split"],
        "metadata": {"models": ["stack"]},
    }
    return {
        "study": render_study(results, ["rmse"]),
        "movielens": render_study(make_results({"mine": 0.885}, **movielens)),
        "yelp2018": render_study(
            make_results({}, benchmark_rankers, YELP2018["data"], given_split=YELP2018["split"])
        ),
        "comparison": render_comparison(rows, {"+dates": {"synthetic": True}, "y": {}, "z": {}}, claims),
    }


def parse_tables(html):
    """Yields each table's download name and the text of its body rows."""
    for name, body in re.findall(r'(?s)<a download="([^"]+)\.csv".*?<tbody>(.*?)</tbody>', html):
        rows = re.findall(r"(?s)<tr>(.*?)</tr>", body)
        yield name, [Markup(row.replace("<", " <")).striptags() for row in rows]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("name", ["study", "movielens", "yelp2018", "comparison"])
def test_latex_has_every_word_and_number_of_its_table(pages, name):
    downloads, tables = extract_downloads(pages[name]), list(parse_tables(pages[name]))
    assert len(tables) == pages[name].count("<table ") > 0
    for table, rows in tables:
        source = re.sub(r"\\allowbreak\{\}|\\(?=_)", "", downloads[f"{table}.tex"])
        offset = source.index(r"\midrule")
        for row in rows:
            tokens = re.findall(r"\w+(?:\.\d+)?", row)
            assert [token for token in tokens if token not in source[offset:]] == [], (table, row)
            offset = source.index(tokens[0], offset)


@pytest.mark.parametrize("name", ["study", "movielens", "yelp2018", "comparison"])
def test_csv_has_every_number_of_its_table(pages, name):
    downloads = extract_downloads(pages[name])
    for table, rows in parse_tables(pages[name]):
        for row, record in zip(rows, parse_csv(downloads[f"{table}.csv"]), strict=True):
            numbers = re.findall(rf"{NUMBER}(?:e-\d+)?", " ".join(record.values()))
            values = [float(number.replace(",", "")) for number in numbers]
            for text, percent in re.findall(rf"(?<![(\w])({NUMBER})(%?)", row):
                tolerance = 0.51 * 10 ** -len(text.partition(".")[2])
                candidates = values + [100 * value for value in values if percent]
                displayed = float(text.replace(",", ""))
                assert any(abs(value - displayed) <= tolerance for value in candidates), (table, text, record)


def test_benchmark_downloads_keep_caveats(pages):
    downloads = extract_downloads(pages["movielens"])
    assert "not measured again. They have no intervals" in downloads["s-benchmark.tex"]
    for name in ("s-benchmark.tex", "s-benchmark.csv"):
        assert "reports the best test score" in downloads[name]
        assert "Its design was chosen on this same data." in downloads[name]


def test_comparison_csv_has_means(pages):
    rows = parse_csv(extract_downloads(pages["comparison"])["c-rmse.csv"])
    [row] = [row for row in rows if row["Method"] == "a"]
    column = "'+dates (synthetic)"
    assert (row["y"], row[f"{column} against the reference"]) == ("", "better")
    assert float(row[column]) == pytest.approx(0.85)
    assert float(row[f"{column} standard deviation"]) == pytest.approx(0.005**0.5)
    assert row["y left out"] == f"{SPECIAL_TEXT}."


def test_escaped_label_survives_csv_round_trip(tmp_path):
    rows = [{"study": "+dates", "left_out": "-x", "value": -0.5}]
    write_csv(tmp_path / "comparison.csv", list(rows[0]), rows)
    assert load_file(tmp_path / "comparison.csv") == rows


def compile_latex(directory, engine, source, class_options=""):
    """Compiles `source` with the packages that its first line names. Returns the log's layout warnings."""
    preamble = re.match(r"% Needs (.*)\.", source).group(1)
    document = rf"\documentclass[{class_options}]{{article}}{preamble}\begin{{document}}"
    (directory / "table.tex").write_text(source, encoding="utf-8")
    (directory / "main.tex").write_text(document + r"\input{table}\end{document}")
    arguments = [engine, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main.tex"]
    process = subprocess.run(arguments, cwd=directory, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0 and "Output written" in process.stdout, process.stdout
    return re.findall(r"Overfull.*|Float too large.*", process.stdout)


requires_latex = pytest.mark.skipif(
    not os.environ.get("TASTEGRAPH_TEST_LATEX"), reason="set TASTEGRAPH_TEST_LATEX=1 to run it"
)


@requires_latex
@pytest.mark.parametrize("name", ["study", "movielens", "yelp2018", "comparison"])
def test_latex_downloads_compile_and_fit_page(pages, tmp_path, name):
    sources = {file: text for file, text in extract_downloads(pages[name]).items() if file.endswith(".tex")}
    warnings = {file: compile_latex(tmp_path, "pdflatex", source) for file, source in sources.items()}
    assert sources and warnings == {file: [] for file in sources}


@requires_latex
@pytest.mark.parametrize("class_options", ["onecolumn", "twocolumn"])
def test_result_tables_compile(results, tmp_path, class_options):
    study = {"protocol": results.protocol, "synthetic": False}
    tables = [
        make_metrics_table(results.methods.scores, results.protocol, results.summary),
        make_metrics_table([], results.protocol, results.summary),
        make_ranking_table(results.rankers.scores, [10, 20], 4, results.protocol, results.summary),
        *make_comparison_tables(make_member_rows("x", SAWANT_RMSE), {"x": study}).values(),
    ]
    assert compile_latex(tmp_path, "pdflatex", "\n".join(map(render_latex, tables)), class_options) == []


@requires_latex
def test_non_latin_text_names_an_engine_that_compiles_it(tmp_path):
    source = PageTable("t", "Cuisines.", ["Cuisine"], [[Cell("寿司")]]).latex
    assert "use LuaLaTeX" in source and "寿司" in source
    assert compile_latex(tmp_path, "lualatex", source) == []


@pytest.mark.skipif(not os.environ.get("TASTEGRAPH_TEST_FIREFOX"), reason="set TASTEGRAPH_TEST_FIREFOX=1")
@pytest.mark.parametrize("name", ["study", "comparison"])
def test_firefox_saves_every_download(pages, tmp_path, name):
    path, download_directory = tmp_path / "page.html", tmp_path / "downloads"
    path.write_text(pages[name], encoding="utf-8")
    download_directory.mkdir()
    expected = extract_downloads(pages[name])
    if name == "study":
        expected["s-rmse.svg"] = "<svg xmlns='http://www.w3.org/2000/svg'/>"

    def read_downloads():
        files = (download_directory / file for file in expected)
        return {file.name: file.read_bytes().decode() for file in files if file.exists()}

    executable = shutil.which("firefox-esr") or "firefox"
    with launch_firefox(executable, tmp_path / "profile", download_directory) as send_command:
        send_command("Navigate", url=path.as_uri())
        script = "for (const details of document.querySelectorAll('details')) details.open = true"
        send_command("ExecuteScript", script=script, args=[])
        links = send_command("FindElements", using="css selector", value="a[download]")
        assert len(links) == len(expected)
        for link in links:
            [element_id] = link.values()
            send_command("ElementClick", id=element_id)
        wait_until(lambda: read_downloads() == expected)
        assert send_command("GetCurrentURL")["value"] == path.as_uri()
    assert sorted(file.name for file in download_directory.iterdir()) == sorted(expected)
