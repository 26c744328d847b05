"""End-to-end tests of the page in Chromium, for a small study whose names contain special characters."""

import base64
import csv
import dataclasses
import hashlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import sync_playwright
from project import Project

from tastegraph.errors import InputError
from tastegraph.pipeline.task import JobContext
from tastegraph.report.provenance import get_git_state
from tastegraph.steps.evaluate import aggregate
from tastegraph.steps.report import figure, study_page, sweep

pytestmark = pytest.mark.xdist_group("page")

SCRIPT = "<script>alert(1)</script>"
CUISINE = r"=$x^$ <b>&\a"
METHOD_NAMES = ["global_mean", "naive_baseline", "projection", "mine", "clustered_selected"]
MODEL_SOURCE = """
from dataclasses import dataclass
from pathlib import Path
from tastegraph.errors import NotApplicableError
from tastegraph.models.baselines.mean_predictor import MeanPredictor
from tastegraph.rankers.popularity.most_popular import Popularity

@dataclass(kw_only=True)
class Shifted(MeanPredictor):
    shift: Path
    extra: float = 0.0
    cache: str = ""

    def predict(self, *pairs):
        prediction = super().predict(*pairs)
        return prediction._replace(values=prediction.values + float(self.shift.read_text()) + self.extra)

@dataclass(kw_only=True)
class Absent(Popularity):
    cache: str

    def fit(self, train):
        raise NotApplicableError(f"it has no {self.cache}")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A finished study whose config references user files by paths that the page must not disclose."""
    project = Project(tmp_path_factory.mktemp("page"))
    user_directory = project.root / "ann's files"
    tree = f"category,cuisine,family,specificity\nMexican,{CUISINE},{SCRIPT},1\nPizza,寿司,Italian,1\n"
    for name, text in {
        "tree.csv": tree,
        "shifted.py": MODEL_SOURCE,
        "a/shift": "0.5",
        "b/shift": "0.1",
    }.items():
        project.write_file(user_directory / name, text)
    shifts = [str(user_directory / "a/shift"), "ann's files/b/shift"]
    custom_config = {
        "model": f"{user_directory}/shifted.py:Shifted",
        "user": False,
        "tune": {"shift": shifts},
        "cache": f"{user_directory}/c",
    }
    project.update_config(
        data=str(project.root / "my city"),
        run=METHOD_NAMES,
        methods={"mine": custom_config | {"start": {"extra": 0.05}, "description": SCRIPT}},
        rankers={"absent": {"model": f"{user_directory}/shifted.py:Absent", "cache": f"{user_directory}/c"}},
        cuisine_tree=str(user_directory / "tree.csv"),
        sweeps={"walk_steps": [2, 4]},
        recommend={"method": "popularity"},
        ranking={"run": ["popularity", "trending", "absent"], "cutoffs": [3]},
    )
    project.run_rules("report")
    return project


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Yields a function that opens a page. Fails on any subresource request, log, error or dialog."""
    page, unexpected_events = browser.new_page(), []
    page.on(
        "request", lambda request: request.is_navigation_request() or unexpected_events.append(request.url)
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda payload: unexpected_events.append(str(payload)))

    def navigate(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield navigate
    page.close()
    assert unexpected_events == []


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_task(project, job, output_directory):
    """Returns the task of the finished `job`, with its outputs redirected to `output_directory`."""
    (path,) = project.root.glob(f".snakemake/stamps/s/{job}/*.json")
    job_spec = json.loads(path.read_bytes())

    def map_paths(files, transform):
        return {
            key: list(map(transform, value)) if isinstance(value, list) else transform(value)
            for key, value in files.items()
        }

    outputs = map_paths(job_spec["outputs"], lambda file: output_directory / file.rpartition("/")[2])
    return JobContext(job, job_spec["params"], map_paths(job_spec["inputs"], project.root.joinpath), outputs)


def read_svg_text(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


def test_tables_match_predictions(project):
    rows = read_csv_rows(project.output_directory / "metrics.csv")
    assert {row["method"] for row in rows} == set(METHOD_NAMES) - {"clustered_selected"}
    ratings = pq.read_table(project.output_directory / "data/ratings.parquet").to_pandas()
    for row in rows:
        table = pq.read_table(project.output_directory / f"predictions/{row['method']}.parquet").to_pandas()
        squared_errors = (table.stars - table.prediction) ** 2
        assert float(row["rmse"]) == pytest.approx(np.sqrt(squared_errors.groupby(table.fold).mean()).mean())
        assert float(row["rmse_low"]) < float(row["rmse"]) < float(row["rmse_high"])

    test_counts = table.groupby(["fold", "user_id"]).stars.transform("size")
    is_cold = test_counts == table.user_id.map(ratings.user_id.value_counts())
    breakdown = {
        (record["method"], record["by"], record["group"]): record
        for record in read_csv_rows(project.output_directory / "breakdowns.csv")
    }
    assert float(breakdown[row["method"], "user_ratings", "0"]["rmse"]) == pytest.approx(
        squared_errors[is_cold].mean() ** 0.5
    )
    assert (row["method"], "cuisine", f"'{CUISINE}") in breakdown


def test_aggregate_rejects_mismatched_pairs(project, tmp_path):
    task = load_task(project, "aggregate", tmp_path)
    table = pq.read_table(task.get_input_paths("predictions")["mine"])
    task.inputs["predictions"] = [tmp_path / "mine.parquet"]
    pq.write_table(table.sort_by("business_id"), tmp_path / "mine.parquet")
    with pytest.raises(InputError, match=r"mine\.parquet does not hold the pairs"):
        aggregate.run(task)


def test_figures_escape_labels(project):
    for name in ("cuisine_tree", "error_by_cuisine"):
        assert CUISINE in read_svg_text(project.output_directory / f"figures/{name}.svg")


def test_figures_are_deterministic(project, tmp_path):
    task = load_task(project, "figure_results", tmp_path)
    figure.run(task)
    for path in task.outputs["svg"] + task.outputs["pdf"]:
        assert path.read_bytes() == (project.output_directory / "figures" / path.name).read_bytes()


def test_synthetic_data_is_marked_in_all_outputs(project, tmp_path, open_page):
    summary = json.loads(load_task(project, "report", tmp_path).inputs["summary"].read_bytes())
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"synthetic": True}))
    for job, step in (("aggregate", aggregate), ("sweep_walk_steps", sweep), ("report", study_page)):
        task = load_task(project, job, tmp_path)
        task.inputs["summary"] = tmp_path / "summary.json"
        step.run(task)
    assert "Synthetic" in read_svg_text(tmp_path / "sweep_walk_steps.svg")
    assert all(
        "synthetic" in (tmp_path / name).read_text() for name in ("metrics.md", "metrics.tex", "claims.csv")
    )
    assert "Synthetic data" in open_page(tmp_path / "s.html").inner_text("header")


def collect_downloads(page):
    links = page.eval_on_selector_all("a[download]", "all => all.map(link => [link.download, link.href])")
    return {name: base64.b64decode(href.partition(",")[2]) for name, href in links}


def test_page_has_ordered_sections_and_all_figures(project, open_page):
    page = open_page(project.root / "report/s.html")
    sections = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert (
        " ".join(sections)
        == "findings stars ranking tuning claims published sweeps errors glossary data repeat terms"
    )
    figure_ids = page.eval_on_selector_all(
        "figure", "all => all.filter(f => f.firstElementChild.naturalWidth).map(f => f.id)"
    )
    assert sorted(figure_ids) == sorted(
        f"figure-{path.stem}" for path in project.output_directory.glob("figures/*.pdf")
    )
    assert "RMSE runs from" in page.get_attribute("#figure-rmse img", "alt")
    claims = read_csv_rows(project.output_directory / "claims.csv")
    assert page.locator(".claims tbody tr").count() == len(claims)
    assert {row["paper"] for row in claims} == {"Sawant 2013"} and "Ha 2014" not in page.inner_text("main")
    assert page.locator(".left-out").all_inner_texts() == [
        "Left out, because it chooses its settings from a sweep that is turned off: clustered_selected.",
        "Left out, because it has no c: absent.",
    ]
    assert page.locator("script").count() == 1


def test_anchors_resolve_and_method_links_to_its_summary(project, open_page):
    page = open_page(project.root / "report/s.html")
    find_broken_links = "all => all.map(link => link.hash).filter(hash => !document.querySelector(hash))"
    assert page.eval_on_selector_all("a[href^='#']", find_broken_links) == []
    page.click("#table-metrics a:has-text('mine')")
    summary_text = page.inner_text(":target")
    assert (
        SCRIPT in summary_text and "extra: 0.05" in summary_text and "Tuning chose shift = " in summary_text
    )


def test_tables_and_figures_are_numbered_and_downloadable(project, open_page):
    page = open_page(project.root / "report/s.html")
    for label, captions in (("Table", ".caption"), ("Figure", "figcaption")):
        numbers = [text.partition(".")[0] for text in page.locator(captions).all_text_contents()]
        assert numbers == [f"{label} {number + 1}" for number in range(len(numbers))] != []
    downloads_by_name = collect_downloads(page)
    assert len(downloads_by_name) == 2 * page.locator("table").count() + page.locator("figure").count() + 1
    assert downloads_by_name["s-rmse.svg"] == (project.output_directory / "figures/rmse.svg").read_bytes()
    downloaded_rows = csv.DictReader(downloads_by_name["s-metrics.csv"].decode().splitlines())
    assert [(row["Method"], row["RMSE"], row["RMSE low"]) for row in downloaded_rows] == [
        (row["method"], row["rmse"], row["rmse_low"])
        for row in read_csv_rows(project.output_directory / "metrics.csv")
    ]
    with page.expect_download() as download:
        page.click("#figure-rmse a")
    assert download.value.path().read_bytes() == downloads_by_name["s-rmse.svg"]


def test_page_discloses_no_local_path_user_or_business(project, open_page):
    page = open_page(project.root / "report/s.html")
    page_text = page.content() + " ".join(content.decode() for content in collect_downloads(page).values())
    page_text = re.sub(r"base64,[\w+/=]+", "", page_text)
    assert page.locator("#table-sample-list-popularity tbody tr").count() == 10
    assert not [part for part in ("s files", "deux", project.root.parent.name) if part in page_text]
    businesses, ratings = (
        pq.read_table(project.output_directory / f"data/{name}.parquet") for name in ("businesses", "ratings")
    )
    identifiers = [*businesses["name"], *businesses["business_id"], *ratings["user_id"].unique()]
    assert not [identifier for identifier in identifiers if identifier.as_py() in page_text]


def test_menu_is_sticky_and_theme_toggles(project, open_page):
    page = open_page(project.root / "report/s.html", 320)
    page.locator("#repeat").scroll_into_view_if_needed()
    assert page.locator("#menu").bounding_box()["y"] == 0
    page.click("#menu")
    get_background = "getComputedStyle(document.body).backgroundColor"
    before = page.evaluate(get_background)
    page.click("#theme")
    assert (before, page.evaluate(get_background)) == ("rgb(255, 255, 255)", "rgb(20, 20, 20)")
    page.click("nav a[href='#stars']")
    assert 0 < page.locator("#stars").bounding_box()["y"] < 100 and page.locator("#theme").is_hidden()
    page.reload()
    assert page.evaluate(get_background) == "rgb(20, 20, 20)"


def test_first_screen_has_answers_and_sections_lead_with_results(project, open_page):
    page = open_page(project.root / "report/s.html")
    find_bottoms = "all => all.map(element => element.getBoundingClientRect().bottom)"
    bottoms = page.eval_on_selector_all(".finding, #figure-overview", find_bottoms)
    assert len(bottoms) == 4 and max(bottoms) <= 800
    find_leading_prose = (
        "all => all.filter(section => !section.querySelector('p, figure, .table, .card')"
        ".matches('figure, .table, .card')).map(section => section.id)"
    )
    assert page.eval_on_selector_all("section:not(#findings, #repeat, #terms)", find_leading_prose) == []


def test_definitions_open_in_place_and_print_without_config(project, open_page):
    page = open_page(project.root / "report/s.html", 320)
    term, popover = page.locator("#findings a[href='#term-rmse']"), page.locator("#definition")
    term.press("Enter")
    box = popover.bounding_box()
    assert "root of the mean squared error" in popover.inner_text() and "#" not in page.url
    assert 0 <= box["x"] <= 320 - box["width"] and 0 <= box["y"] <= 800 - box["height"]
    page.keyboard.press("Escape")
    assert popover.is_hidden() and term.evaluate("link => link === document.activeElement")
    page.locator("#table-metrics").get_by_label("Define Fallbacks").click()
    assert "simpler guess" in popover.inner_text() and page.locator("[aria-sort]").count() == 0
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    text = page.inner_text("body")
    assert (
        text.count("simpler guess") == 1
        and "never tried is a miss" in text
        and "accept_yelp_terms" not in text
    )


def test_header_click_sorts_table(project, open_page):
    page, rows = (
        open_page(project.root / "report/s.html"),
        read_csv_rows(project.output_directory / "metrics.csv"),
    )
    by_mae = [row["method"] for row in sorted(rows, key=lambda row: float(row["mae"]))]
    for heading, expected in (("MAE", by_mae), ("MAE", by_mae[::-1]), ("Method", sorted(by_mae))):
        page.locator("#table-metrics").get_by_role("button", name=heading).click()
        assert page.locator("#table-metrics tbody code").all_inner_texts() == expected
    page.get_by_role("button", name="Coverage").click()
    assert page.get_attribute("#table-ranking [aria-sort]", "aria-sort") == "descending"


@pytest.mark.parametrize(
    ("width", "media"), [(320, "screen"), (800, "screen"), (1280, "screen"), (690, "print")]
)
def test_page_has_no_horizontal_overflow(project, open_page, width, media):
    page = open_page(project.root / "report/s.html", width)
    page.emulate_media(media=media)
    find_overflows = (
        "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText)"
    )
    assert page.eval_on_selector_all("html, .scroll, .claims td", find_overflows) == []


def test_page_renders_without_methods_sweeps_or_rankers(project, tmp_path, open_page):
    def clear_inputs(task, input_names):
        return dataclasses.replace(task, inputs=task.inputs | {name: [] for name in input_names})

    aggregate.run(clear_inputs(load_task(project, "aggregate", tmp_path), ("predictions", "fits", "sweeps")))
    figure_task = load_task(project, "figure_results", tmp_path)
    page_task = clear_inputs(
        load_task(project, "report", tmp_path), ("ranking", "cold_start", "fits", "ranker_fits", "sample")
    )
    del page_task.inputs["details"]
    figure_task.inputs["evaluation"] = page_task.inputs["evaluation"] = tmp_path / "evaluation.json"
    page_task.inputs["figures"], page_task.params["captions"] = (
        [tmp_path / "rmse.svg"],
        page_task.params["captions"][:1],
    )
    figure.run(figure_task)
    study_page.run(page_task)
    page = open_page(tmp_path / "s.html")
    assert page.locator("#sections a").all_inner_texts() == [
        "Findings",
        "The data",
        "Repeat this study",
        "Terms",
    ]
    assert page.locator("figure").count() == 0


def test_data_without_stars_is_explained_once(tmp_path, open_page):
    no_filter = {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}
    rankers = {"run": ["popularity", "by_tuned_baseline"], "top": 3}
    project = Project(tmp_path, data="visits", filter=no_filter, split={"kind": "given"}, ranking=rankers)
    for part, remainders in (("train", (1, 2)), ("test", (0,))):
        lines = (
            " ".join(map(str, [user, *(item for item in range(9 + user) if (user + item) % 4 in remainders)]))
            for user in range(12)
        )
        project.write_file(f"visits/{part}.txt", "\n".join(lines))
    project.run_rules("report")
    page = open_page(project.root / "report/s.html")
    assert page.inner_text("h1") == "Recommending on visits"
    assert page.locator(".left-out").all_inner_texts()[1:] == [
        "Left out, because it predicts stars, and this data has none: by_tuned_baseline."
    ]
    text = page.inner_text("main")
    assert text.count("The data has no stars") == 1
    assert not [word for word in ("pearson", "Sawant", "Poor lists", "published") if word in text]
    assert page.locator("#figure-map").count() == 0  # the data has no coordinates
    texts = [page.text_content("main").replace(page.text_content("#config"), "")] + [
        read_svg_text(io.BytesIO(content)) if name.endswith(".svg") else content.decode()
        for name, content in collect_downloads(page).items()
        if name != "config.yaml"
    ]
    assert "item" in texts[0] and re.findall(r"(?i).{0,30}\bbusiness(?:es)?\b", " ".join(texts)) == []

    # This study has `recommend.method: null`.
    hint = project.run_snakemake("recommender", expect_failure=True).splitlines()[-1].strip()
    assert hint == "snakemake recommender --config 'recommend={method: blend}'"
    save_command = page.locator("#ranking .command").first.inner_text()
    assert "recommender" in project.get_pending_rules(*shlex.split(save_command)[1:])


def test_provenance_has_checksums_and_versions(project):
    record = json.loads((project.output_directory / "provenance.json").read_bytes())
    (reviews,) = (project.root / "my city").glob("*review*")
    assert hashlib.sha256(reviews.read_bytes()).hexdigest() in [file["sha256"] for file in record["inputs"]]
    assert record["libraries"]["numpy"] == np.__version__


def test_page_instructions_reproduce_tables(project, open_page, tmp_path):
    page = open_page(project.root / "report/s.html")
    (tmp_path / "config.yaml").write_bytes(collect_downloads(page)["config.yaml"])
    shutil.copytree(project.root / "my city", tmp_path / "inputs/my city")
    required_files = {
        "inputs/2/shift": "b/shift",
        "inputs/shift": "a/shift",
        "inputs/shifted.py": "shifted.py",
        "inputs/tree.csv": "tree.csv",
    }
    assert page.locator("#needed code").all_inner_texts() == list(required_files)
    for name, source in required_files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(project.root / "ann's files" / source, tmp_path / name)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    commands = page.locator("section:not(#repeat) .command").all_text_contents()
    dry_run_commands = [f"{command} --dry-run" for command in commands if command.startswith("snakemake")]
    assert {command.split()[1] for command in dry_run_commands} == {"report", "recommender"}
    for command in (page.inner_text("#repeat .command"), *dry_run_commands):
        process = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
    tables = project.read_tables()
    assert {
        name: (tmp_path / "results/s" / name).read_bytes() for name in tables.keys() - {"trials.csv"}
    }.items() < tables.items()
    assert len(read_csv_rows(tmp_path / "results/s/trials.csv")) == len(
        read_csv_rows(project.output_directory / "trials.csv")
    )  # trials.csv contains the tuned paths, which differ


def test_git_state_describes_checkout_that_tracks_source(tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    source = tmp_path / "code.py"
    source.write_text("")
    run_git("init", "-q")
    run_git("commit", "-q", "--allow-empty", "-m", "Start")
    assert get_git_state(source) is None
    run_git("add", "code.py")
    assert get_git_state(source) == {"commit": run_git("rev-parse", "HEAD"), "modified": True}
    run_git("remote", "add", "origin", str(tmp_path))
    assert "repository" not in get_git_state(source)
    run_git("remote", "set-url", "origin", "https://ann:secret@example.org/study.git")
    assert get_git_state(source)["repository"] == "https://example.org/study.git"
