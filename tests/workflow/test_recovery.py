"""After an interruption, the next run repeats no finished job and matches an uninterrupted run."""

import json
import os
import resource
import shutil
import signal
import sys
import time

import psutil
import pytest
from preloaded_python import get_preloaded_python
from project import Project

from tastegraph.pipeline.dependency_recorder import MODIFIED

# `fit` writes its process id to blocked.pid, then blocks while the file `block <stars>` exists.
BLOCKING_MODEL = """
import os, time
from pathlib import Path
from tastegraph.models.base import Model

class Slow(Model):
    def __init__(self, stars=3.0):
        self.stars = stars

    def fit(self, train):
        Path("blocked.pid").write_text(str(os.getpid()))
        while Path(f"block {self.stars}").exists():
            time.sleep(0.05)
        return self

    def predict(self, users, businesses, dates=None):
        return [self.stars] * len(users)
"""


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("recovery"),
        run=["global_mean", "slow"],
        methods={"slow": {"model": "slow.py:Slow"}},
    )
    (project.root / "slow.py").write_text(BLOCKING_MODEL)
    project.run_rules("aggregate")
    return project, project.read_tables()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start_blocked_run(project, stars):
    """Starts Snakemake and waits until `fit_slow` blocks. Returns the process and the job's process id."""
    pid_file = project.root / "blocked.pid"
    pid_file.unlink(missing_ok=True)
    (project.root / f"block {stars}").touch()
    process = project.start_snakemake(
        *("aggregate", "-R", "fit_slow", "--config", f"methods={{slow: {{stars: {stars}}}}}"),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    return process, int(pid_file.read_text())


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_resumes(finished_run, signal_number):
    project, tables = finished_run
    process, _ = start_blocked_run(project, 3.0)
    os.killpg(process.pid, signal_number)
    process.communicate(timeout=60)
    (project.root / "block 3.0").unlink()
    assert not (project.output_directory / "predictions/slow.parquet").exists()

    project.run_snakemake("--unlock")
    assert project.run_rules("aggregate") == {"fit_slow", "aggregate"}
    assert project.read_tables() == tables
    assert not list(project.output_directory.rglob(".partial*"))


def test_directory_lock_survives_exit_of_another_run(finished_run):
    project, tables = finished_run
    process, _ = start_blocked_run(project, 3.0)
    try:
        project.run_rules("split", "--config", "study=other")  # Snakemake now removes every run's lock
        for arguments in (["--config", "seed=1"], ["--delete-all-output"]):
            assert "another run is writing to results/s" in project.run_snakemake(
                "split", *arguments, expect_failure=True
            )
        assert "another run is writing to results/s" in project.run_command("cache", "prune").stderr
    finally:
        (project.root / "block 3.0").unlink()
    process.communicate(timeout=60)
    assert process.returncode == 0 and project.read_tables() == tables


def test_edits_and_dry_runs_during_a_run_lose_nothing(finished_run):
    project, tables = finished_run
    reads = 'Path("opened.txt").read_text(), os.system("cat named.txt"), Path("blocked.pid")'
    project.write_file("reader.py", BLOCKING_MODEL.replace('Path("blocked.pid")', reads))
    for name in ("opened.txt", "named.txt", "block 3.0"):
        project.write_file(name, "old")
    (project.root / "blocked.pid").unlink()
    arguments = ["aggregate", "--config", "methods={reader: {model: 'reader.py:Slow'}}", "run=[reader]"]
    process = project.start_snakemake(*arguments, python=get_preloaded_python())
    try:
        wait_until((project.root / "blocked.pid").exists)
        for name in ("opened.txt", "named.txt", "results/s/metrics.csv"):
            project.write_file(name, "edited")
        project.run_snakemake("--dry-run", *arguments, "filter={min_user_reviews: 5}")
    finally:
        (project.root / "block 3.0").unlink()
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, output
    assert [path.read_text() for path in project.output_directory.glob("backups/metrics.*")] == ["edited"]
    manifest = json.loads((project.output_directory / "receipts/fit_reader.json").read_text())
    assert (
        manifest["dependencies"]["file:opened.txt"] == manifest["dependencies"]["file:named.txt"] == MODIFIED
    )
    assert "fit_reader" in project.run_workflow(*arguments).computed
    (project.output_directory / "predictions/reader.parquet").unlink()
    assert project.run_workflow("aggregate").computed == set() and project.read_tables() == tables


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")
@pytest.mark.parametrize("kill_target", ["job", "client"])
def test_killed_job_fails_run_and_leaves_no_process(finished_run, kill_target):
    project, tables = finished_run
    process, job_pid = start_blocked_run(project, 3.0)
    descendants = psutil.Process(process.pid).children(recursive=True)
    command = next(
        descendant for descendant in descendants if "tastegraph.steps.train.fit" in descendant.cmdline()
    )
    assert command.pid != job_pid
    os.kill(job_pid if kill_target == "job" else command.pid, signal.SIGKILL)
    output, _ = process.communicate(timeout=60)
    (project.root / "block 3.0").unlink()
    assert process.returncode and ("ended by SIGKILL" in output) == (kill_target == "job")
    assert not psutil.wait_procs(descendants, timeout=10)[1]
    assert project.run_rules("aggregate") == {"fit_slow", "aggregate"}
    assert project.read_tables() == tables


def test_outputs_are_identical_without_fork_server(finished_run, tmp_path, monkeypatch):
    project, tables = finished_run
    (long_directory := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setitem(project.environment, "TMPDIR", str(long_directory))
    assert project.run_rules("aggregate", "-R", "fit_slow") == {"fit_slow", "aggregate"}
    assert project.read_tables() == tables and project.get_pending_rules("aggregate") == set()


def test_write_failure_leaves_no_partial_output(finished_run):
    project, tables = finished_run
    limit = len(tables["predictions/global_mean.parquet"]) // 2
    (project.output_directory / "predictions/global_mean.parquet").unlink()
    # RLIMIT_FSIZE applies only to the job, and makes a write fail partway, as on a full disk.
    (project.root / "src/sitecustomize.py").write_text(
        "import resource, sys\nsys.addaudithook(lambda event, arguments: event == 'import' "
        "and arguments[0] == 'tastegraph.pipeline.job_io.fit_files' "
        f"and resource.setrlimit({resource.RLIMIT_FSIZE}, [{limit}] * 2))\n"
    )
    output = project.run_snakemake("aggregate", "-R", "fit_global_mean", expect_failure=True)
    (project.root / "src/sitecustomize.py").unlink()
    assert "Error in fit_global_mean: [Errno 27]" in output and "File too large" in output
    assert not (project.output_directory / "predictions/global_mean.parquet").exists()

    assert project.run_rules("aggregate") == {"fit_global_mean", "aggregate"}
    assert project.read_tables() == tables


def test_aggregate_rejects_modified_or_stale_input(finished_run):
    project, tables = finished_run
    shutil.copy(
        project.output_directory / "predictions/slow.parquet",
        project.output_directory / "predictions/global_mean.parquet",
    )
    output = project.run_snakemake("aggregate", expect_failure=True)
    assert "global_mean.parquet has been replaced or edited" in "".join(output.splitlines()[-6:])
    assert "Traceback" not in output
    assert "Kept as results/s/backups/predictions/global_mean." in project.run_snakemake(
        "aggregate", "-R", "fit_global_mean"
    )

    stale_output = project.run_snakemake(
        "aggregate",
        "--allowed-rules",
        "aggregate",
        "--config",
        "methods={slow: {stars: 2}}",
        expect_failure=True,
    )
    assert "was made with other settings" in stale_output
    project.run_rules("aggregate")
    assert project.read_tables() == tables


@pytest.mark.parametrize("edited_path", ["src/tastegraph/models/baselines/mean_predictor.py", "slow.py"])
def test_source_edit_during_run_fails_job(finished_run, edited_path):
    """The first `edited_path` changes before its job starts, and the second while its job runs."""
    project, tables = finished_run
    file, pid_file = project.root / edited_path, project.root / "blocked.pid"
    original = file.read_text(encoding="utf-8")
    pid_file.unlink(missing_ok=True), (project.root / "block 3.0").touch()
    process = project.start_snakemake(
        "aggregate", "--cores", "1", "-R", "fit_slow", "fit_global_mean", python=get_preloaded_python()
    )
    wait_until(pid_file.exists)
    file.write_text(
        original.replace("train.mean), np", "1.0), np").replace("[self.stars]", "[1]"), encoding="utf-8"
    )
    (project.root / "block 3.0").unlink()
    output, _ = process.communicate(timeout=60)
    file.write_text(original, encoding="utf-8")
    assert f"{file.name} has changed since this run began" in output
    project.run_rules("aggregate")
    assert project.read_tables() == tables
