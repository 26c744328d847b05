"""On any exit of a job or of Snakemake, the cause is reported and no process remains."""

import os
import re
import signal
import sys
import time

import psutil
import pytest
from project import Project

MODEL = """
import ctypes, multiprocessing, os, subprocess, sys, threading, time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tastegraph.models.base import Model
from tastegraph.models.compiled import compiled

@compiled
def spin_forever(start):
    while start >= 0:
        start = (start * 3 + 1) % 1000
    return start

if "snakemake" in sys.modules:  # Snakemake's own process also imports this module
    threading.Thread(target=time.sleep, args=[600]).start()

def start_workers():
    global pool
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    pool.submit(time.sleep, 600)
    subprocess.run("sleep 600 &", shell=True, start_new_session=True)
    threading.Thread(target=time.sleep, args=[600]).start()

@dataclass
class Faulty(Model):
    action: str = ""

    def fit(self, train):
        start_workers()
        if self.action == "spin":
            spin_forever(-1)
            Path("spinning").touch()
            spin_forever(1)
        if self.action == "segfault":
            ctypes.string_at(0)
        if self.action == "raise_exit":
            sys.exit("set a key first")
        if self.action == "exit":
            os._exit(0)
        if self.action == "fill_disk":
            log = Path("results/s/logs/fit_faulty.log")
            log.unlink(), log.symlink_to("/dev/full")
            Path("/dev/full").write_text("x")
        return self

    def predict(self, users, businesses, dates=None):
        return [3.0] * len(users)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
parametrize_server = pytest.mark.parametrize("has_server", [True, False])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("processes"), methods={"faulty": {"model": "faulty.py:Faulty"}})
    project.write_file("faulty.py", MODEL)
    project.run_rules("split")
    return project


def start_fit(project, action, *arguments, has_server=True):
    """Starts Snakemake in its own process group. A long TMPDIR exceeds the server's socket path limit."""
    (temporary_directory := project.root / ("x" * 120)).mkdir(exist_ok=True)
    (project.root / "spinning").unlink(missing_ok=True)
    return project.start_snakemake(
        *(
            "fit_faulty",
            "--force",
            "--nolock",
            *arguments,
            "--config",
            f"methods={{faulty: {{action: {action}}}}}",
        ),
        environment={} if has_server else {"TMPDIR": str(temporary_directory)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def wait_for_exit(project, process):
    """Returns the output, and checks that no process remains in the project directory."""
    output, _ = process.communicate(timeout=60)  # the pipe closes when the last process that holds it ends
    remaining = [
        candidate for candidate in psutil.process_iter(["cwd"]) if candidate.info["cwd"] == str(project.root)
    ]
    assert psutil.wait_procs(remaining, timeout=10)[1] == []
    assert list(project.output_directory.rglob(".partial*")) == []
    return output


@parametrize_server
@pytest.mark.parametrize("is_ctrl_c", [True, False])
def test_sigint_or_sigkill_terminates_kernel_and_workers(project, is_ctrl_c, has_server):
    process, deadline = start_fit(project, "spin", has_server=has_server), time.monotonic() + 120
    while not (project.root / "spinning").exists():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)
    if is_ctrl_c:
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    wait_for_exit(project, process)
    assert process.returncode != 0


@parametrize_server
def test_finished_job_does_not_wait_for_workers_or_threads(project, has_server):
    process = start_fit(project, "finish", has_server=has_server)
    output = wait_for_exit(project, process)
    assert process.returncode == 0, output
    assert project.read_prediction("faulty") == 3


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("segfault", "its process was ended by SIGSEGV (Segmentation fault)"),
        ("raise_exit", "SystemExit: set a key first"),
        ("exit", "its process exited with status 0 before the step had finished"),
        ("fill_disk", "[Errno 28] No space left on device"),
    ],
)
def test_failure_message_names_cause(project, action, cause):
    process = start_fit(project, action)
    output = wait_for_exit(project, process)
    assert process.returncode != 0 and "memory" not in output
    assert f"Error in fit_faulty: {cause}" in "".join(output.splitlines()[-6:])
    if action == "segfault":
        log = (project.output_directory / "logs/fit_faulty.log").read_text(encoding="utf-8")
        assert re.search(r'faulty.py", line \d+ in fit', log) and cause in log


def test_retry_doubles_time_limit(project):
    wait_for_exit(project, start_fit(project, "exit", "--retries", "1"))
    first_limit, second_limit = map(int, dict.fromkeys(re.findall(r"runtime=(\d+)", project.read_full_log())))
    assert second_limit == 2 * first_limit
