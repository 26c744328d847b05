"""Makes Snakemake rerun a job exactly when its params, code, libraries or data change.

Snakemake misses some of these changes, and forgets others with `.snakemake/`. So each rule gets one more
input, the job spec, which the manual calls a stamp. It is kept newer than the outputs until the job's
manifest shows that they are current. It also holds the rule's inputs, outputs and params for the job to read.
"""

import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tastegraph.files import read_json_object, write_atomically
from tastegraph.hashing.code import CODE_HASHER, CodeHash
from tastegraph.hashing.digests import compute_digest, get_stat_signature, iter_files
from tastegraph.hashing.disk_cache import hash_path
from tastegraph.nested import iter_leaves
from tastegraph.paths import PACKAGE
from tastegraph.pipeline.dependencies import check_dependencies, hash_source
from tastegraph.pipeline.fork_server import select_libraries
from tastegraph.pipeline.job_spec import JobSpec
from tastegraph.pipeline.manifest import MANIFEST_DIRECTORY, Manifest, iter_possible_writers
from tastegraph.pipeline.snakemake_adapter import StepRule, Wildcards, WorkflowAdapter

SPEC_DIRECTORY = Path(".snakemake/stamps")
PLACEHOLDER_SPEC_FILE = SPEC_DIRECTORY / "_dry_run/outdated"
OLD_MTIME_NS = 946_684_800 * 10**9  # the year 2000
MTIME_RESOLUTION_NS = 2 * 10**9  # of the coarsest file systems
_STEP_COMMAND = re.compile(r"\{params\.run_step:q\} ([\w.]+) ")


class Location(str):
    """A param that only locates or names something. It is not part of the fingerprint."""


class Secret(Location):
    """A param of a local rule that is written to no file. It reaches the job through the environment."""


def step(module: str) -> str:
    """Returns the shell command of a rule that calls `run(task)` in `module`."""
    return f"{{params.run_step:q}} {module} {{params.job_spec:q}} {{log[0]:q}} {{threads}}"


class JobRegistry:
    """The rules that run a step, and their jobs.

    `before_planning` is called before each job is planned. `before_submitting` is called with a job
    whenever Snakemake formats its command, which it does just before it deletes the job's outputs.
    """

    def __init__(
        self,
        workflow: WorkflowAdapter,
        before_planning: Callable[[], None],
        before_submitting: Callable[[Job], None],
    ) -> None:
        self.workflow, self._before_planning, self._before_submitting = (
            workflow,
            before_planning,
            before_submitting,
        )
        self.rules: dict[str, StepRule] = {}
        self.producers: dict[str, StepRule] = {}  # by output path or pattern
        self._outputs_by_directory: dict[str, list[str]] = defaultdict(list)  # under each of their ancestors
        self._wildcard_rules: list[StepRule] = []
        self._jobs: dict[Path, Job] = {}  # by log

    def find_unregistered_rules(self) -> list[StepRule]:
        """Returns the rules whose shell command is a `step` and that have no job spec among their inputs."""
        return [
            StepRule(rule, match[1])
            for name, command, rule in self.workflow.iter_shell_rules()
            if name not in self.rules and (match := _STEP_COMMAND.match(command))
        ]

    def register_rules(self) -> None:
        """Adds a job spec to the inputs of every step rule that has been defined so far."""
        for rule in self.find_unregistered_rules():
            self._register_rule(rule)

    def get_job(self, rule: StepRule, wildcards: Wildcards) -> Job:
        """Returns the one `Job` for `rule` and `wildcards`."""
        log = rule.expand_log(wildcards)
        if log not in self._jobs:
            self._jobs[log] = Job(self, rule, wildcards, log)
        if (owner := self._jobs[log].rule) is not rule:
            sys.exit(
                f"Error: the rules {owner.name} and {rule.name} both have the log {log}. Give each its own."
            )
        return self._jobs[log]

    def find_producer(self, file: str) -> Job | None:
        """Returns the job that writes `file`, if a step does."""
        if file in self.producers:
            return self.get_job(self.producers[file], {})
        for rule in self._wildcard_rules:
            if (wildcards := rule.match_output(file)) is not None:
                return self.get_job(rule, wildcards)
        return None

    def list_outputs(self, directory: Path) -> list[str]:
        """Returns the output paths and patterns under `directory`, at any depth."""
        return self._outputs_by_directory[str(directory)]

    def list_scheduled_jobs(self) -> list[Job]:
        """Returns the step jobs that Snakemake is about to run."""
        return [
            self.get_job(self.rules[name], wildcards)
            for name, wildcards in self.workflow.iter_scheduled_jobs()
            if name in self.rules
        ]

    @cached_property
    def placeholder_spec_file(self) -> Path:
        """A file with a new mtime and checksum, which stands for each outdated job's spec in a dry run."""
        write_atomically(PLACEHOLDER_SPEC_FILE, str(time.time()))
        return PLACEHOLDER_SPEC_FILE

    def _register_rule(self, rule: StepRule) -> None:
        def get_spec_input(wildcards: Wildcards) -> str:
            self._before_planning()
            return str(self.get_job(rule, wildcards).spec_input)

        def get_spec_argument(wildcards: Wildcards) -> str:
            self._before_submitting(job := self.get_job(rule, wildcards))
            return str(job.spec_input.absolute())

        self.rules[rule.name] = rule
        self.producers |= dict.fromkeys(rule.output_patterns, rule)
        for pattern in rule.output_patterns:
            directory = pattern
            while directory := directory.rpartition("/")[0]:
                self._outputs_by_directory[directory].append(pattern)
        self._wildcard_rules += [rule] * any("{" in pattern for pattern in rule.output_patterns)
        rule.add_spec_input(
            get_spec_input,
            step(rule.step),
            run_step=lambda wildcards: get_step_command(self.get_job(rule, wildcards).is_isolated),
            job_spec=get_spec_argument,
        )


def get_step_command(is_isolated: bool = False) -> list[str]:
    """An isolated environment supplies the interpreter and the libraries. This package comes from here."""
    return ["python" if is_isolated else sys.executable, "-P", str(PACKAGE / "run_step.py")]


class Job:
    """One run of a step rule, as Snakemake's process plans it."""

    def __init__(self, registry: JobRegistry, rule: StepRule, wildcards: Wildcards, log: Path) -> None:
        self.registry, self.rule, self.log = registry, rule, log
        self.wildcards, self.name = dict(wildcards.items()), log.stem
        self.directory = log.parent.parent if log.parent.name == "logs" else log.parent
        self.manifest_file = self.directory / MANIFEST_DIRECTORY / f"{self.name}.json"
        # Each job has its own directory, because Snakemake lists a directory only once.
        self.status_file = SPEC_DIRECTORY / self.directory.name / self.name / "status"
        self.inputs, self.outputs = rule.expand_inputs(wildcards), rule.expand_outputs(wildcards)
        self.params, self.software = rule.expand_params(wildcards), rule.get_software(wildcards)
        self.is_isolated = bool(self.software)
        self.output_files = [os.path.normpath(file) for file in iter_leaves(self.outputs)]
        self.modules = [rule.step, *self.params.get("modules", [])]
        self.is_built_in = rule.step.startswith(f"{PACKAGE.name}.")
        self._has_aligned_mtimes = self._has_written_spec = False

    @cached_property
    def upstream(self) -> dict[str, Job]:
        """The job that writes each input, for those that a step writes."""
        return {file: job for file in iter_leaves(self.inputs) if (job := self.registry.find_producer(file))}

    @cached_property
    def code(self) -> CodeHash:
        """The hash of the step's and the models' import graph."""
        return CODE_HASHER.hash_modules(self.modules)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the result except the content of the inputs. It holds no directory."""

        def get_names(files: dict[str, Any]) -> dict[str, Any]:
            """A built-in step reads the file names of lists only, so renaming a method refits nothing."""
            return {
                name: [Path(file).name for file in iter_leaves(value)]
                for name, value in files.items()
                if isinstance(value, list) or not self.is_built_in
            }

        names = [sorted(self.outputs), get_names(self.inputs), get_names(self.outputs)]
        identity = None if self.is_built_in else [self.name, self.wildcards]
        params, software = _replace_paths(self.params), _replace_paths(self.software)
        return compute_digest(
            [sys.version_info[:2], self.rule.step, self.code.digest, params, software, names, identity]
        )

    @cached_property
    def spec_file(self) -> Path:
        """The path of the job spec. A dry run with other settings gets another, and disturbs no real run."""
        upstream_fingerprints = {file: job.fingerprint for file, job in self.upstream.items()}
        return self.status_file.with_name(f"{compute_digest([self.fingerprint, upstream_fingerprints])}.json")

    def is_current(self) -> bool:
        """Returns whether the outputs exist and came from this fingerprint, these inputs and dependencies."""
        manifest = Manifest.from_file(self.manifest_file)
        inputs = {os.path.normpath(file) for file in iter_leaves(self.inputs)}
        if not manifest or manifest.fingerprint != self.fingerprint:
            return False
        if manifest.inputs.keys() != inputs or list(manifest.outputs) != self.output_files:
            return False
        # Snakemake runs the job that writes a missing input, and then this one.
        if any(hash_path(Path(file)) not in (None, checksum) for file, checksum in manifest.inputs.items()):
            return False
        for file, recorded in manifest.outputs.items():
            if (checksum := hash_path(Path(file))) is None and file not in self.rule.expand_temp_outputs(
                self.wildcards
            ):
                return False
            # An edited output is the user's, and stays. One that another job wrote since is out of date.
            if checksum not in (None, recorded) and any(
                writer.outputs[file] == checksum for writer in iter_possible_writers(file, self.directory)
            ):
                return False
        return check_dependencies(manifest.dependencies, Path(), self.directory)

    @cached_property
    def spec_input(self) -> Path:
        """The input whose mtime makes Snakemake run the job unless it is current.

        It is the job spec, which is written here unless a current job already has one. In a dry run that
        prints no command, nothing reads the spec of an outdated job, so a placeholder stands for it.
        """
        workflow = self.registry.workflow
        if not workflow.is_main_process:
            if not self.spec_file.exists():
                self._write_spec()
            return self.spec_file
        if self._is_planned_current:
            self._align_mtimes()
            if workflow.prints_commands or not self.spec_file.exists():
                self._write_spec()
            _set_mtime(self.spec_file, OLD_MTIME_NS)
            return self.spec_file
        if workflow.is_dry_run and not workflow.prints_commands:
            CODE_HASHER.hash_modules(self.modules)  # reports a syntax error, as a real run would
            spec_file = self.registry.placeholder_spec_file
        else:
            self._write_spec()
            spec_file = self.spec_file
        # An output may be dated in the future, or in the same tick of a coarse clock.
        for file, mtime in _get_mtimes(self.output_files).items():
            if mtime >= (spec_mtime := spec_file.stat().st_mtime_ns):
                _set_mtime(file, spec_mtime - MTIME_RESOLUTION_NS)
        return spec_file

    def refresh_spec(self) -> None:
        """Replaces an earlier run's spec, for a current job that is forced or follows an outdated one."""
        if self.registry.workflow.is_main_process and not self._has_written_spec:
            self._write_spec()
            _set_mtime(self.spec_file, OLD_MTIME_NS)

    def _write_spec(self) -> None:
        write_atomically(self.spec_file, json.dumps(vars(self._build_spec()), default=str))
        self._has_written_spec = True

    @cached_property
    def _is_planned_current(self) -> bool:
        return self.is_current()

    def _align_mtimes(self) -> None:
        """Makes current outputs no older than their inputs, since a copy or a checkout reorders mtimes."""
        if self._has_aligned_mtimes or not self._is_planned_current:
            return
        self._has_aligned_mtimes = True
        for job in self.upstream.values():
            job._align_mtimes()
        newest_input = max([OLD_MTIME_NS, *_get_mtimes(iter_leaves(self.inputs)).values()])
        for file, mtime in _get_mtimes(self.output_files).items():
            if mtime < newest_input:
                _set_mtime(file, newest_input)

    def _build_spec(self) -> JobSpec:
        workflow = self.registry.workflow
        secrets = {name: value for name, value in self.params.items() if isinstance(value, Secret)}
        variables = {name: f"TASTEGRAPH_SECRET_{self.fingerprint}_{name}" for name in secrets}
        os.environ.update({variables[name]: value for name, value in secrets.items()})
        paths = [value for value in iter_leaves(self.params) if isinstance(value, Path)]
        data_files = {str(file.absolute()): hash_source(file) for path in paths for file in iter_files(path)}
        user_modules = sorted({module.partition(".")[0] for module in self.modules} - {PACKAGE.name})
        roots = filter(None, map(CODE_HASHER.find_source_root, user_modules))
        return JobSpec(
            name=self.name,
            rule=self.rule.name,
            step=self.rule.step,
            project=str(Path.cwd()),
            directory=str(self.directory),
            inputs=self.inputs,
            outputs=self.outputs,
            params={name: value for name, value in self.params.items() if name not in secrets},
            secret_params=variables,
            fingerprint=self.fingerprint,
            manifest=str(self.manifest_file),
            status=str(self.status_file),
            upstream={
                file: {
                    "rule": job.rule.name,
                    "manifest": str(job.manifest_file),
                    "fingerprint": job.fingerprint,
                }
                for file, job in self.upstream.items()
            },
            watched_files=self.code.files | data_files,
            search_path=list(map(str, dict.fromkeys([*roots, workflow.snakefile_directory, Path.cwd()]))),
            user_modules=user_modules,
            preloaded_libraries=select_libraries(self.code.library_imports),
            traces_reads="spec" in self.params or bool(user_modules) or not self.is_built_in,
            is_isolated=self.is_isolated,
            # A dry run beside a real one must not change what the real one's jobs do.
            is_forced=self.rule.is_forced(self.output_files)
            if workflow.is_executing
            else read_json_object(self.spec_file).get("is_forced", False),
            written_at=time.time(),
        )


def _set_mtime(file: str | Path, mtime_ns: int) -> None:
    with suppress(OSError):  # the file is another user's, or the file system is read-only
        os.utime(file, ns=(mtime_ns, mtime_ns))


def _get_mtimes(files: Iterable[str]) -> dict[str, int]:
    return {file: signature[1] for file in files if (signature := get_stat_signature(Path(file)))}


def _replace_paths(value: Any) -> Any:
    """Returns params in which each path is replaced by its content, and each `Location` by None."""
    match value:
        case Path():
            return [value.suffix, hash_path(value)]
        case {"$path": str(path)}:  # a model's setting of type Path
            return _replace_paths(Path(path))
        case Location():
            return None
        case dict():
            return {key: _replace_paths(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_replace_paths, value))
        case set():
            return sorted(value)
    return value
