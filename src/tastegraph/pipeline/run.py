"""One run of Snakemake: what is validated before it, and what its hooks do."""

import atexit
import csv
import gc
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tastegraph.config.command_line import Command, restore_string_values
from tastegraph.config.comparison import Comparison, build_study_or_comparison, find_data_owner
from tastegraph.config.study import Study
from tastegraph.data.sources.urls import redact_url
from tastegraph.errors import InputError, Override
from tastegraph.hashing.bytecode import enable_hash_validation
from tastegraph.hashing.digests import get_stat_signature
from tastegraph.hashing.disk_cache import DISK_CACHE, DISK_CACHE_FILE
from tastegraph.paths import BUNDLE, RUN_CACHE_DIRECTORY
from tastegraph.pipeline import fork_server, ownership
from tastegraph.pipeline.cache_eviction import enforce_limit
from tastegraph.pipeline.fork_client import ADDRESS_VARIABLE
from tastegraph.pipeline.job_spec import DEFER_ERRORS_VARIABLE, JobStatus
from tastegraph.pipeline.jobs import Job, JobRegistry, get_step_command
from tastegraph.pipeline.outputs import OutputDirectory, preserve_outputs
from tastegraph.pipeline.records import DirectoryRecords
from tastegraph.pipeline.resources import JOB_OVERHEAD_SECONDS, ResourceEstimator
from tastegraph.pipeline.run_cache import RunCache
from tastegraph.pipeline.snakemake_adapter import WorkflowAdapter
from tastegraph.pipeline.supervisor import LIVENESS_PIPE_VARIABLE
from tastegraph.pipeline.terminal.failures import JobFailure, format_failures, format_names
from tastegraph.pipeline.terminal.progress import format_duration
from tastegraph.pipeline.terminal.reporter import PlannedJob, ProgressReporter
from tastegraph.pipeline.terminal.summary import summarize_comparison, summarize_study

ENVIRONMENT_FILE = "envs/tastegraph.yaml"
MAX_LISTED_DIRECTORIES = 3


class Run:
    """Created while the Snakefile is parsed, by Snakemake's main process and again by each cluster job."""

    def __init__(self, config: dict[str, Any], workflow: Any) -> None:
        self.command = Command(sys.argv[1:])
        self.workflow = WorkflowAdapter(workflow)
        if self.workflow.is_main_process:
            gc.disable()  # until jobs start: planning creates many long-lived objects, and little garbage
        atexit.register(gc.freeze)  # the interpreter would scan all objects several times as it exits
        self.workflow.cache_signatures()
        self.workflow.index_literal_outputs()
        # Snakemake copies the command line into its log. That of a spawned job has the config in base64.
        sys.argv[1:] = list(map(_redact_urls, sys.argv[1:])) if self.workflow.is_main_process else []
        self.registry = JobRegistry(self.workflow, self._prepare_planning, self._prepare_submission)
        self.cache, self.locks, self.processes = RunCache(RUN_CACHE_DIRECTORY), ExitStack(), ExitStack()
        self.is_locked, self.start_time = False, time.monotonic()
        reporters = (getattr(handler, "reporter", None) for handler in self.workflow.log_handlers)
        self.reporter = next((item for item in reporters if isinstance(item, ProgressReporter)), None)
        # Each scheduled job, with the stat signatures of its outputs when they were last preserved.
        self.scheduled_jobs: dict[Job, list[list[int] | None]] = {}
        self.directories: list[tuple[OutputDirectory, DirectoryRecords]] = []
        own_environment = self.workflow.snakefile_directory / ENVIRONMENT_FILE
        self.environment_file = own_environment if own_environment.is_file() else BUNDLE / ENVIRONMENT_FILE
        compare = config.get("compare")
        self.has_members = isinstance(compare, dict) and bool(compare.get("studies"))
        if self.workflow.is_cluster_job:  # these name files on the submitting host
            for variable in (LIVENESS_PIPE_VARIABLE, ADDRESS_VARIABLE):
                os.environ.pop(variable, None)
        os.environ.pop(DEFER_ERRORS_VARIABLE, None)  # a cluster's own log of a job keeps the error
        enable_hash_validation()
        DISK_CACHE.attach_file(DISK_CACHE_FILE)
        with self.exit_on_error():
            self.command.validate_flags()
            self.subject = build_study_or_comparison(
                restore_string_values(config, self.workflow.config_files, self.workflow.config_arguments)
            )
            self.studies = self.subject.studies
            get_total_seconds = cache(self._sum_model_seconds)
            self.resource_estimators = {
                study.folder: ResourceEstimator(study, self.workflow, get_total_seconds)
                for study in self.studies
            }
            if self.workflow.is_main_process:
                self._validate_studies()
        self.workflow.register_hook("onstart", self._start_jobs)
        self.workflow.register_hook("onsuccess", partial(self._finish_run, has_succeeded=True))
        self.workflow.register_hook("onerror", partial(self._finish_run, has_succeeded=False))
        if self.workflow.is_main_process:
            atexit.register(DISK_CACHE.save_file)
            atexit.register(self._finish_without_jobs)

    def stamp_rules(self) -> None:
        """Gives each rule that runs a `step` its job spec. Call it after the last such rule."""
        with self.exit_on_error():
            self.registry.register_rules()
            if self.workflow.is_main_process:
                ownership.validate_input_files(self.studies, self.registry)
                for directory in self.owners:
                    ownership.validate_new_directory(directory, self.registry)

    def owns_parsed_data(self, study: Study) -> bool:
        """Returns whether `study` gets the rules that parse its data, as the first member with that data."""
        return find_data_owner(self.studies, study) is study

    @property
    def cluster_job_rules(self) -> list[str]:
        """The names of the rules that this process runs if it is a cluster job, and otherwise none."""
        return self.command.get_values("--allowed-rules") if self.workflow.is_cluster_job else []

    @contextmanager
    def exit_on_error(self) -> Iterator[None]:
        """Ends the program with one message, and no traceback, for a user's mistake or a system error."""
        try:
            yield
        except InputError as error:
            sys.exit(f"Error: {self._add_hint(str(error), error.overrides)}")
        except OSError as error:
            sys.exit(f"Error: {error}")

    def _validate_studies(self) -> None:
        comparison = self.subject.name if isinstance(self.subject, Comparison) else None
        self.owners = {}
        for study in self.studies:
            self.owners[study.folder] = ownership.claim_directory(
                study.folder, study, comparison, study.config.overwrite
            )
            ownership.validate_data_source(study)
        self._print_heading()
        if comparison:
            overwrite = all(study.config.overwrite for study in self.studies)
            self.owners[self.subject.folder] = ownership.claim_directory(
                self.subject.folder, None, None, overwrite
            )
        if any(argument.startswith("--delete-") for argument in self.command.other_arguments):
            self._lock_directories([directory for directory in self.owners if directory.is_dir()])

    def _print_heading(self) -> None:
        sources = dict.fromkeys(
            study.source.location + ", which is synthetic" * study.source.is_synthetic
            for study in self.studies
        )
        if isinstance(self.subject, Comparison):
            subject = f"Comparison {self.subject.name}, members: {len(self.studies)}"
        else:
            subject = f"Study {self.subject.name}"
        _print_message(f"{subject}, data {'; '.join(sources)}.")
        warnings = (estimator.get_runtime_warning() for estimator in self.resource_estimators.values())
        for warning in dict.fromkeys(warnings):
            _print_message(warning)

    def _prepare_planning(self) -> None:
        """Locks the output directories before anything in them decides which jobs run."""
        if self.is_locked or not self.workflow.is_executing:
            return
        with self.exit_on_error():
            if self.workflow.is_touching:
                raise InputError(
                    "--touch cannot make a result current: here its receipt decides, not its date."
                )
            if self.workflow.skips_hooks:
                raise InputError(
                    "--no-hooks would skip saving the results that this run replaces. Leave it out."
                )
            self._lock_directories(list(self.owners))
        self.is_locked = True
        if self.workflow.is_local_execution:
            self.workflow.disable_default_rate_limit()

    def _lock_directories(self, directories: list[Path]) -> None:
        for directory in directories:
            self.locks.enter_context(ownership.lock_directory(directory))

    def _open_directories(self) -> None:
        for subject in dict.fromkeys([*self.studies, self.subject]):
            study = None if isinstance(subject, Comparison) else subject
            records = DirectoryRecords(subject.folder, study, self.owners[subject.folder], self.registry)
            self.directories.append(
                (OutputDirectory(subject.folder, subject.report_path, self.cache), records)
            )

    def _start_jobs(self) -> None:
        atexit.unregister(self._finish_without_jobs)
        self._prepare_planning()
        with self.exit_on_error():
            for rule in self.registry.find_unregistered_rules():
                raise InputError(
                    f"The rule {rule.name} runs a step. Call `stamp_rules()` after your last such rule."
                )
            self._start_progress()
            self._start_processes()
            backups = [
                file for job in self.registry.list_scheduled_jobs() for file in self._preserve_job(job)
            ]
            self._open_directories()
            for _, records in self.directories:  # before any job, since the run may be killed
                backups += records.write_records()
            _print_backups(backups)
        DISK_CACHE.save_file()  # jobs read it
        gc.freeze()
        gc.enable()

    def _prepare_submission(self, job: Job) -> None:
        """Covers an output that was edited since the run began, and a job that a checkpoint added."""
        if self.directories or self.workflow.is_cluster_job:
            _print_backups(self._preserve_job(job))

    def _preserve_job(self, job: Job) -> list[Path]:
        if job not in self.scheduled_jobs:
            job.status_file.unlink(missing_ok=True)
            job.refresh_spec()
        signatures = [get_stat_signature(Path(file)) for file in job.output_files]
        if signatures == self.scheduled_jobs.get(job):
            return []
        self.scheduled_jobs[job] = signatures
        return preserve_outputs(job, self.cache)

    def _start_progress(self) -> None:
        if not self.reporter:
            return
        os.environ[DEFER_ERRORS_VARIABLE] = "1"
        jobs = {
            str(job.log): PlannedJob(
                self._estimate_model_seconds(job, is_planning=True) or JOB_OVERHEAD_SECONDS, job.status_file
            )
            for job in self.registry.list_scheduled_jobs()
        }
        self.workflow.flush_log()
        self.reporter.start_progress(jobs)

    def _estimate_model_seconds(self, job: Job, is_planning: bool = False) -> float:
        """Returns the CPU time of `job` with its overhead, or 0 if it runs no model."""
        estimator = self.resource_estimators.get(job.directory)
        name = job.name.partition(".")[0]  # a shard's name has a suffix
        if estimator and name in estimator.model_jobs:
            return estimator.estimate_seconds(name, is_planning) + JOB_OVERHEAD_SECONDS
        return 0

    def _sum_model_seconds(self) -> float:
        """The other jobs do not count, since most of them run before or after the models."""
        return sum(map(self._estimate_model_seconds, self.registry.list_scheduled_jobs()))

    def _start_processes(self) -> None:
        atexit.register(self.processes.close)
        directory = self.processes.enter_context(TemporaryDirectory())  # only this user can enter it
        os.mkfifo(pipe := f"{directory}/liveness")
        self.processes.callback(os.close, os.open(pipe, os.O_RDWR))
        os.environ[LIVENESS_PIPE_VARIABLE] = pipe
        if self.workflow.is_local_execution and not self.workflow.uses_conda:
            imports = set().union(*(job.code.library_imports for job in self.registry.list_scheduled_jobs()))
            modules = fork_server.select_libraries(imports)
            self.processes.enter_context(
                fork_server.launch_server(get_step_command(), f"{directory}/jobs", modules)
            )

    def _finish_run(self, has_succeeded: bool) -> None:
        self.processes.close()
        self.workflow.flush_log()
        if self.reporter:
            self.reporter.stop_progress()
            self.reporter.has_succeeded = has_succeeded
        statuses = {
            job: status for job in self.scheduled_jobs if (status := JobStatus.from_file(job.status_file))
        }
        notices = []
        if restored_count := sum(status.is_restored for status in statuses.values()):
            notices.append(f"Restored {restored_count} of {len(statuses)} jobs from the run cache.")
        try:
            self._close_directories(has_succeeded)
            notices += self._describe_superseded()
            notices += filter(None, [enforce_limit(self.cache) if statuses else None])
        except (InputError, OSError) as error:
            notices.append(f"Warning: superseded results may remain: {error}")
        if has_succeeded and not (self.reporter and self.reporter.is_silent):
            self._print_summary(notices)
            return
        _print_message("\n".join(notices))
        if self.reporter and self.reporter.is_interrupted:
            _print_message("\nInterrupted. Run the same command to resume.")
        failures = [
            JobFailure(job.rule.name, status.error, self._add_hint("", status.overrides).strip(), job.log)
            for job, status in statuses.items()
            if status.error
        ]
        _print_message(format_failures(failures))

    def _describe_superseded(self) -> list[str]:
        sentences = list(filter(None, (outputs.describe_superseded() for outputs, _ in self.directories)))
        other_count = len(sentences[MAX_LISTED_DIRECTORIES:])
        others = [f"Results were also superseded in {other_count} more directories."] if other_count else []
        return sentences[:MAX_LISTED_DIRECTORIES] + others

    def _print_summary(self, notices: list[str]) -> None:
        subject, is_current = self.subject, self.directories[-1][1].is_current
        try:
            sections = list(
                summarize_comparison(subject.folder, is_current)
                if isinstance(subject, Comparison)
                else summarize_study(
                    subject.folder, subject.selected_methods, subject.selected_rankers, is_current
                )
            )
        except OSError, KeyError, TypeError, ValueError, csv.Error:
            sections = [f"The scores are not shown, since a table in {subject.folder} was edited."]
        if self.scheduled_jobs:
            notices = [f"Finished in {format_duration(time.monotonic() - self.start_time)}.", *notices]
        report = (
            subject.report_path if is_current(subject.report_path) else "not up to date (target `report`)"
        )
        for section in [*sections, "\n".join([*notices, f"Report: {report}"])]:
            _print_message(f"\n{section}")

    def _close_directories(self, has_succeeded: bool) -> None:
        for outputs, records in self.directories:
            outputs.remove_superseded()
            if has_succeeded:
                outputs.remove_disabled_stages(self.registry)
            if has_succeeded or outputs.has_changed():
                _print_backups(records.write_records())
            else:
                records.restore_records()
        for job in self.scheduled_jobs if has_succeeded else []:
            for spec_file in set(job.spec_file.parent.glob("*.json")) - {job.spec_file}:
                spec_file.unlink(missing_ok=True)

    def _finish_without_jobs(self) -> None:
        """Snakemake calls no hook if it has nothing to do, but the last run may have had other settings."""
        if self.is_locked and self.workflow.has_planned:
            with self.exit_on_error():
                self._open_directories()
            self._finish_run(has_succeeded=True)

    def _add_hint(self, message: str, overrides: Sequence[Override]) -> str:
        if self.has_members and overrides:  # on the command line, the key would change every member
            return f"{message}\nSet it for that member alone, under `compare.studies`."
        return self.command.format_error(message, overrides)


def _redact_urls(text: str) -> str:
    return re.sub(r"(?i)https?://\S+", lambda match: redact_url(match[0]), text)


def _print_message(message: str | None) -> None:
    if message:
        print(message, file=sys.stderr)


def _print_backups(backups: list[Path]) -> None:
    if backups:
        names = format_names(list(map(str, backups)))
        _print_message(
            f"This run replaces files that were edited, or that it has no record of. Kept as {names}."
        )
