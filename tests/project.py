"""A temporary copy of the repository, in which tests run the real workflow and may edit any file."""

import copy
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml
from preloaded_python import get_preloaded_python

from tastegraph.config.comparison import merge_configs
from tastegraph.data.demo import write_demo_city

ROOT = Path(__file__).parents[1]
PROJECT_PATHS = (
    "Snakefile",
    "config.yaml",
    "src",
    "workflow",
    "profiles",
    "envs",
    "examples",
    "report/captions",
)
SMALL_CONFIG = {
    "data": "my city",
    "study": "s",
    "filter": {"min_user_reviews": 4, "min_business_reviews": 4},
    "split": {"folds": 2},
    "run": ["global_mean", "pearson"],
    "sweeps": {"user_clusters": [], "business_clusters": [], "walk_steps": []},
    "ranking": {"run": []},
    "recommend": {"method": None},
}
JOB_LINE = re.compile(r"\[\d+/\d+\] (\w+)(?: \(.*\))?: (restored|[\d.]+ s)$", re.MULTILINE)
SKIP_RENDERING = """
def save_figure(figure, svg_path, pdf_path, summary):
    svg_path.write_text('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><title>x</title></svg>')
    pdf_path.touch()
"""


class RunResult(NamedTuple):
    """Snakemake's output, and the rules of the jobs that were computed or restored from the run cache."""

    output: str
    computed: set[str]
    restored: set[str]


class Project:
    """A copy under `parent_directory` with a small data set. `config` overrides `SMALL_CONFIG`.

    Without `renders_figures`, figures are drawn but saved as placeholders, which halves the time of a report.
    """

    def __init__(self, parent_directory, renders_figures=True, **config):
        self.root = parent_directory / "étude à deux"
        for relative_path in PROJECT_PATHS:
            (self.root / relative_path).parent.mkdir(parents=True, exist_ok=True)
            # Copying preserves mtimes, so numba's cached kernels stay valid.
            (shutil.copytree if (ROOT / relative_path).is_dir() else shutil.copy2)(
                ROOT / relative_path, self.root / relative_path
            )
        if not renders_figures:
            for module in ("steps/report/figure.py", "steps/report/sweep.py"):
                self.append_to_module(module, SKIP_RENDERING)
        write_demo_city(self.root / "my city", size=0.03)
        self.output_directory = self.root / "results/s"
        self.environment = os.environ | {"PYTHONPATH": str(self.root / "src"), "PYTHONDONTWRITEBYTECODE": ""}
        self.update_config(**merge_configs(SMALL_CONFIG, config))

    def copy_to(self, root, with_source=False):
        """Returns a copy in `root` with new mtimes, as `cp -r` makes. By default it shares this source."""
        ignore = None if with_source else shutil.ignore_patterns("src")
        shutil.copytree(self.root, root, copy_function=shutil.copy, ignore=ignore)
        project = copy.copy(self)
        project.set_root(root, with_source)
        return project

    def set_root(self, root, with_source):
        """Sets the working directory of later commands to `root`, and with `with_source` their source too."""
        self.root, self.output_directory = root, root / "results/s"
        self.environment = self.environment | ({"PYTHONPATH": str(root / "src")} if with_source else {})

    def update_config(self, **overrides):
        """Merges `overrides` into config.yaml."""
        path = self.root / "config.yaml"
        path.write_text(
            yaml.safe_dump(merge_configs(yaml.safe_load(path.read_bytes()), overrides)), encoding="utf-8"
        )

    def append_to_module(self, module, text="\nEDITED = True\n"):
        """Appends `text` to the file `module`, whose path is relative to the package."""
        with (self.root / "src/tastegraph" / module).open("a", encoding="utf-8") as file:
            file.write(text)

    def write_file(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def start_snakemake(self, *arguments, environment=(), python=sys.executable, **options):
        """Starts Snakemake with `arguments`, and returns the process. `options` are passed to `Popen`."""
        return subprocess.Popen(
            [python, "-m", "snakemake", *arguments],
            cwd=self.root,
            env=self.environment | dict(environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **options,
        )

    def run_snakemake(self, *arguments, expect_failure=False, **options):
        """Runs Snakemake, checks its exit status against `expect_failure`, and returns its output.

        It is forked from a preloaded interpreter, unless `options` need a new process.
        """
        if options.keys() <= {"environment"} and "PYTHONHASHSEED" not in options.get("environment", ()):
            options["python"] = get_preloaded_python()
        process = self.start_snakemake(*arguments, **options)
        text, _ = process.communicate(timeout=900)
        assert (process.returncode != 0) == expect_failure, text
        return text

    def run_rules(self, *arguments, **options):
        """Runs Snakemake, and returns the rules of the finished jobs."""
        return parse_finished_rules(self.run_snakemake(*arguments, **options))

    def run_workflow(self, *arguments, **options):
        """Returns the output, and the rules of the computed jobs and of the restored jobs."""
        output = self.run_snakemake(*arguments, **options)
        logs = re.findall(r"^(?:local)?rule (\w+):\n(?:    .*\n)*?    log: (.*)", output, re.MULTILINE)
        finished = parse_finished_rules(output)
        restored = {
            rule
            for rule, log in logs
            if rule in finished and "restored" in (self.root / log).read_text(encoding="utf-8")
        }
        restored |= {rule for rule, outcome in JOB_LINE.findall(output) if outcome == "restored"}
        return RunResult(output, finished - restored, restored)

    def run_command(self, *arguments):
        """Runs `tastegraph` in the project, and returns the completed process."""
        command = [get_preloaded_python(), "-c", "from tastegraph.cli import main; main()", *arguments]
        return subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)

    def read_full_log(self):
        """Returns Snakemake's own log of the last run."""
        return max(self.root.glob(".snakemake/log/*.snakemake.log")).read_text(encoding="utf-8")

    def read_prediction(self, method):
        """Returns the first prediction of `method`."""
        return pd.read_parquet(self.output_directory / f"predictions/{method}.parquet").prediction[0]

    def get_pending_rules(self, *arguments, **options):
        """Returns the rules of the jobs that a dry run schedules."""
        return set(
            re.findall(
                r"^(?:local)?rule (\w+):",
                self.run_snakemake(*arguments, "--dry-run", **options),
                re.MULTILINE,
            )
        ) - {"all"}

    def read_tables(self):
        """Returns the bytes of every output that must be reproducible, by relative path."""
        patterns = ("*.csv", "*.tex", "*.md", "*.parquet", "data/*.parquet", "predictions/*.parquet")
        return {
            str(path.relative_to(self.output_directory)): path.read_bytes()
            for pattern in patterns
            for path in self.output_directory.glob(pattern)
            if path.stem != "times"
        }

    def remove_outputs(self):
        """Removes all results, the run cache and Snakemake's metadata."""
        for directory in ("results", ".snakemake"):
            shutil.rmtree(self.root / directory)


def read_tree(directory):
    """Returns the bytes of every file under `directory`, by relative path."""
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def parse_finished_rules(output):
    """Returns the rules of the finished jobs in `output`, which is the logger plugin's or Snakemake's own."""
    rules = re.findall(r"^Finished jobid: \d+ \(Rule: (\w+)\)", output, re.MULTILINE)
    return {*rules, *(rule for rule, _ in JOB_LINE.findall(output))} - {"all"}
