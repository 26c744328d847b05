"""The commands and examples in the README and docs/ run, on a small data set instead of the demo."""

import csv
import re
import shlex
import subprocess

import pandas as pd
import pytest
from preloaded_python import get_preloaded_python
from project import ROOT, Project
from pydantic import BaseModel

from tastegraph import api
from tastegraph.config.schema import Config

PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
SKIPPED_COMMANDS = {
    r"data=(?!ratings\.csv)|/phoenix|study phoenix": "needs real data",
    r"^uv |^source |^\.ci/|^cd |tastegraph init": ".ci/run runs it or an equivalent",
    r"profiles/slurm|--sdm conda|TASTEGRAPH_TEST_": "test_executors.py runs it",
    r"--like ": "names businesses of the full demo data",
    r"benchmarks/": "a benchmark",
    r"^snakemake compare": "test_compare.py runs an equivalent",
}


def extract_code_blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def extract_commands(text):
    if "$ " in text:  # a transcript
        text = "\n".join(re.findall(r"^\$ (?!cat )(.*)", text, re.MULTILINE))
    lines = (line.partition("  #")[0].strip() for line in text.replace("\\\n", " ").splitlines())
    return [
        line for line in lines if line and not any(re.search(pattern, line) for pattern in SKIPPED_COMMANDS)
    ]


def run_process(project, arguments):
    process = subprocess.run(
        arguments, cwd=project.root, env=project.environment, capture_output=True, text=True
    )
    assert process.returncode == 0, f"{arguments}\n{process.stdout}\n{process.stderr}"
    return process.stdout


def run_shell_command(project, command):
    """Runs `command`, a `snakemake` or `tastegraph` command line, with this interpreter."""
    program, *arguments = shlex.split(command)
    entry_points = {
        "snakemake": ["-m", "snakemake"],
        "tastegraph": ["-c", "from tastegraph.cli import main; main()"],
    }
    return run_process(project, [get_preloaded_python(), *entry_points[program], *arguments])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("docs"), renders_figures=False, recommend={"method": "popularity"}
    )
    project.environment |= {"TASTEGRAPH_CACHE": str(project.root / "cache")}
    return project


def test_tutorial_runs_end_to_end(project):
    script, stdout = "", ""
    for language, text in extract_code_blocks("tutorial.md", "python|yaml|sh"):
        if file_match := re.match(r"# (\S+)\n", text):
            if file_match[1].startswith("examples/"):
                assert text == (ROOT / file_match[1]).read_text(encoding="utf-8")
            project.write_file(file_match[1], text)
        elif language == "python":
            script += text
            stdout = run_process(project, [get_preloaded_python(), "-c", script])
        elif language == "yaml":
            (project.root / "entry.yaml").write_text(text, encoding="utf-8")
            assert "forest: RMSE" in run_shell_command(project, "snakemake forest --configfile entry.yaml")
        else:
            for command in extract_commands(text):
                run_shell_command(project, command)
    documented_values = re.findall(r"# (\d\.\d{4})$", script, re.MULTILINE)
    assert [f"{float(value):.4f}" for value in re.findall(r"\d\.\d{5,}", stdout)] == documented_values != []
    assert "halfway" in (project.root / "report/mine.html").read_text(encoding="utf-8")
    assert (project.root / "results/mine/predictions/theirs.parquet").exists()

    paper = api.open_study(project.root / "results/paper")
    assert set(paper.trials.groupby(["method", "fold"]).size()) == {10}
    assert set(paper.ablations.metric) == {"ndcg@10", "recall@10", "novelty@10"}
    assert len(paper.ranking_windows) == 3 * len(paper.ranking)
    undamped_ndcg = paper.ranking.set_index("method").ndcg["undamped"]
    assert paper["sweeps/damping"].ndcg[0] == pytest.approx(undamped_ndcg)

    results, arguments = project.root / "results/my-ranking", ["--configfile", "my_ranking.yaml", "--config"]
    assert "| shared_customers |" in (results / "ranking.md").read_text(encoding="utf-8")
    pd.read_parquet(results / "lists/shared_customers.parquet").to_csv(
        project.root / "lists.csv", index=False
    )
    project.run_rules(
        "report",
        *arguments,
        "rankers={theirs: {lists: lists.csv}}",
        "ranking={run: [shared_customers, theirs], reference: theirs}",
    )
    scores = pd.read_csv(results / "ranking.csv")
    assert list(scores["ndcg@20_difference"]) == [0, 0] and scores["ndcg@20"].min() > 0


def test_custom_rule_is_invalidated_by_each_change(project):
    (_, rule), (_, module) = extract_code_blocks("pipeline.md", "snakemake|python")
    snakefile = (project.root / "Snakefile").read_text(encoding="utf-8")

    def compute_errors(*arguments):
        project.run_rules("worst_errors", *arguments)
        return list(pd.read_csv(project.output_directory / "worst_errors.csv").error)

    project.write_file("Snakefile", f"{snakefile}\n{rule}"), project.write_file("worst_errors.py", module)
    initial_errors = compute_errors()
    assert len(initial_errors) == 20 and project.run_rules("worst_errors") == set()
    project.write_file("worst_errors.py", module.replace(".abs()", ".abs() * 2"))
    assert compute_errors() == [2 * error for error in initial_errors]
    project.write_file("Snakefile", f"{snakefile}\n{rule.replace('20', '3')}")
    assert len(compute_errors()) == 3
    project.run_rules("fit_pearson", "--config", "seed=1")
    assert not (project.output_directory / "worst_errors.csv").exists()


def test_python_guide_runs(project):
    ((_, script),) = extract_code_blocks("python.md", "python")
    assert "someone new" in run_process(project, [get_preloaded_python(), "-c", script])


def test_remaining_commands_run_and_columns_are_documented(project):
    run_shell_command(project, "snakemake")
    ratings = "".join(
        f"u{user},b{business},{1 + user * business % 5}\n" for user in range(12) for business in range(9)
    )
    (project.root / "ratings.csv").write_text(f"user,item,rating\n{ratings}")
    filtered_ratings = pd.read_parquet(project.output_directory / "data/ratings.parquet")
    filtered_ratings[["business_id", "stars"]][:3].to_csv(project.root / "mine.csv", index=False)

    table_commands = re.findall(r"^\| `(snakemake[^`]*)`", PAGES["pipeline.md"], re.MULTILINE)
    block_commands = [
        line
        for page in PAGES
        if page != "tutorial.md"
        for _, text in extract_code_blocks(page, "sh|console")
        for line in extract_commands(text)
    ]
    assert len(table_commands) > 5 < len(block_commands)
    # Read-only commands run first, before another command invalidates outputs.
    for command in sorted(
        dict.fromkeys(table_commands + block_commands),
        key=lambda line: ("--config" in line, "snakemake" in line),
    ):
        command += " --study s" * command.startswith("tastegraph recommend")
        run_shell_command(project, command + " study=other" * ("data=" in command))
    assert "Figures" in (project.root / "provenance.html").read_text(encoding="utf-8")

    for table_file in project.output_directory.glob("*.csv"):
        with table_file.open(encoding="utf-8") as file:
            for column in next(csv.reader(file)):
                assert f"`{re.sub('(?<!rmse)(?<!mae)_difference.*|_(low|high|p)$', '', column)}`" in "".join(
                    PAGES.values()
                ), (
                    table_file.name,
                    column,
                )


def test_every_config_key_is_documented():
    for name, field in Config.model_fields.items():
        is_section = isinstance(field.default, BaseModel)
        for key in (
            [f"{name}.{nested_key}" for nested_key in field.annotation.model_fields] if is_section else [name]
        ):
            assert f"`{key}`" in PAGES["configuration.md"]


def test_relative_links_resolve():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings
                ], (page, anchor)
