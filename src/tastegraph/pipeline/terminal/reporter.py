"""Turns Snakemake's log records into a progress bar, or into one line a job."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from snakemake_interface_logger_plugins.common import LogEvent

from tastegraph.pipeline.job_spec import JobStatus
from tastegraph.pipeline.terminal.progress import JobProgress, RunningJob

if TYPE_CHECKING:
    from tastegraph.pipeline.terminal.progress_bar import TerminalBar

MAX_FAILURE_LINES = 3  # above the bar; the end of the run names every failed job
# The messages without an event that only the full log needs. An unknown message is printed.
_ROUTINE_MESSAGE = re.compile(
    r"None$|host: |Assuming unrestricted|Building DAG|Using shell|Select jobs|Elapsed time|Shutting down"
    r"|(Conda environments|Singularity containers): ignored|Activating |Group jobs: |DAG of jobs will"
    r"|Removing (temporary output|output files of failed job)|Write-protecting|Touching output|Updating "
    r"|Config file .* is extended|Job \d+ has been submitted"
    r"|Exiting because a job|WorkflowError:\s+At least one job did not"
)
_STEP_EXIT_MESSAGE = re.compile(r"CalledProcessError.*run_step\.py", re.DOTALL)


class PlannedJob(NamedTuple):
    """What the workflow knows of a scheduled step job."""

    cost: float  # relative to the other jobs
    status_file: Path


class ProgressReporter:
    """Prints to standard error. `quiet_levels` are the values of `--quiet`."""

    def __init__(self, quiet_levels: Collection[str], has_color: bool) -> None:
        self.is_silent, self.has_color = "all" in quiet_levels, has_color
        self.shows_progress = not (self.is_silent or "progress" in quiet_levels)
        self.progress = JobProgress()
        self.is_interrupted = self.has_succeeded = False
        self._jobs: Mapping[str, PlannedJob] = {}
        self._bar: TerminalBar | None = None
        self._failure_count = 0
        self._lock = Lock()  # of `progress`, which the bar reads from its own thread

    def start_progress(self, jobs: Mapping[str, PlannedJob]) -> None:
        """Shows the bar if there is a terminal. Call it before any of `jobs`, which are by log, starts."""
        self._jobs = jobs
        with self._lock:
            self.progress.pending_costs = {log: job.cost for log, job in jobs.items()}
        if self.shows_progress and os.isatty(2) and os.environ.get("TERM", "dumb") not in ("dumb", "unknown"):
            from tastegraph.pipeline.terminal.progress_bar import TerminalBar

            with suppress(OSError):  # there is no pseudoterminal, so each job gets a line
                self._bar = TerminalBar(self._get_state, self.has_color)

    def stop_progress(self) -> None:
        """Erases the bar, if there is one."""
        bar, self._bar = self._bar, None
        if bar:
            bar.close()

    def handle_record(
        self, record: logging.LogRecord, format_record: Callable[[logging.LogRecord], str]
    ) -> None:
        """Updates the progress with `record`, or prints it. `format_record` returns Snakemake's text."""
        with self._lock:
            message = self._update_progress(vars(record))
        event = getattr(record, "event", None)
        if event in (None, LogEvent.ERROR, LogEvent.GROUP_ERROR):
            message = self._select_message(format_record(record), record.levelno)
        if message:
            sys.stderr.write(f"{message}\n")  # one write, so that no job's output splits the line

    def _update_progress(self, fields: dict[str, Any]) -> str | None:
        """Returns the line to print for the record with `fields`, if there is one."""
        progress = self.progress
        match fields.get("event"):
            case LogEvent.RUN_INFO:
                progress.total_count = fields.get("stats", {}).get("total", progress.total_count)
            case LogEvent.PROGRESS:  # a checkpoint may have added jobs
                progress.total_count = fields["total"]
            case LogEvent.JOB_INFO:
                wildcards = ", ".join(f"{name}={value}" for name, value in fields["wildcards"].items())
                label = f"{fields['rule_name']} ({wildcards})" if wildcards else fields["rule_name"]
                log = str(Path(fields["log"][0])) if fields["log"] else None
                progress.start_job(fields["jobid"], RunningJob(label, log, fields["created"]))
            case LogEvent.JOB_FINISHED if job := progress.running_jobs.get(fields["job_id"]):
                is_restored = bool((status := self._read_status(job)) and status.is_restored)
                progress.finish_job(fields["job_id"], fields["created"], is_restored)
                if self.shows_progress and not self._bar:
                    outcome = "restored" if is_restored else f"{fields['created'] - job.start_time:.1f} s"
                    return f"[{progress.finished_count}/{progress.total_count}] {job.label}: {outcome}"
            case LogEvent.JOB_ERROR if job := progress.running_jobs.pop(fields["jobid"], None):
                return None if self.is_interrupted else self._describe_failure(job, fields)
        return None

    def _describe_failure(self, job: RunningJob, fields: dict[str, Any]) -> str | None:
        """The workflow prints the cause of a step's failure when the run ends, if the step recorded one."""
        logs = f" See {', '.join(fields['log'])}" if fields["log"] else ""
        if not ((status := self._read_status(job)) and status.error):
            return f"{job.label} failed.{logs}\n{fields['rule_msg'] or ''}".strip()
        self._failure_count += 1
        is_shown = self.shows_progress and (self._failure_count <= MAX_FAILURE_LINES or not self._bar)
        return f"{job.label} failed.{logs}" if is_shown else None

    def _select_message(self, text: str, level: int) -> str | None:
        if text.startswith("Terminating processes on user request"):
            self.is_interrupted = True
            return None
        if _ROUTINE_MESSAGE.match(text) or _STEP_EXIT_MESSAGE.search(text):
            return None
        if text.startswith("Complete log") and self.has_succeeded:
            return None
        if self.is_interrupted and "CalledProcessError" in text:
            return None
        return None if self.is_silent and level < logging.ERROR else text

    def _read_status(self, job: RunningJob) -> JobStatus | None:
        planned_job = self._jobs.get(job.log or "")
        return JobStatus.from_file(planned_job.status_file) if planned_job else None

    def _get_state(self) -> tuple[float, str, list[str]]:
        with self._lock:
            progress = self.progress
            labels = [job.label for job in progress.running_jobs.values()]
            fraction = progress.finished_count / max(progress.total_count, 1)
            return fraction, progress.format_status(time.time()), labels
