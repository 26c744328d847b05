"""Every use of Snakemake's undocumented `workflow` and rule objects. None is of a private attribute.

tests/workflow/test_snakemake_contract.py checks each of them against the installed Snakemake.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tastegraph.errors import InputError
from tastegraph.nested import iter_leaves

DEFAULT_RATE_LIMIT = (100, 1)  # (jobs, seconds)

type Wildcards = Mapping[str, str]


class StepRule:
    """A rule whose shell command is a `step`, with its inputs and params as the user wrote them."""

    def __init__(self, rule: Any, step: str) -> None:
        self._rule, self.name, self.step = rule, str(rule.name), step
        self._inputs, self._params = dict(rule.input.items()), dict(rule.params.items())
        self.output_patterns = list(map(str, rule.output))
        self.log_pattern = str(rule.log[0]) if rule.log else ""
        self._log = None if "{" in self.log_pattern else Path(self.log_pattern)
        self._validate_form()

    def expand_inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """Returns each named input as a path or a list of paths."""
        return {name: _expand_files(value, wildcards) for name, value in self._inputs.items()}

    def expand_outputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """Returns each named output as a path or a list of paths."""
        return {name: _expand_files(value, wildcards) for name, value in self._rule.output.items()}

    def expand_temp_outputs(self, wildcards: Wildcards) -> list[str]:
        """Returns the outputs that are marked `temp()`, which Snakemake deletes once they have been used."""
        return [_expand_files(file, wildcards) for file in self._rule.output if file.flags.get("temp")]

    def expand_params(self, wildcards: Wildcards) -> dict[str, Any]:
        """Returns the value of each param."""
        return {name: _expand_param(value, wildcards) for name, value in self._params.items()}

    def expand_log(self, wildcards: Wildcards) -> Path:
        """Returns the path of the first log."""
        return self._log or Path(self._rule.log[0].apply_wildcards(wildcards))

    def match_output(self, file: str) -> Wildcards | None:
        """Returns the wildcards with which this rule writes `file`, or None if it cannot."""
        return self._rule.get_wildcards(file) if self._rule.is_producer(file) else None

    def get_software(self, wildcards: Wildcards) -> list[str | Path]:
        """Returns the rule's conda environment, container and modules, if this run deploys them."""
        rule, software = self._rule, list[str | Path]()
        methods = {method.name for method in rule.workflow.deployment_settings.deployment_method}
        if "CONDA" in methods and (environment := rule.expand_conda_env(wildcards)):
            if environment.is_file:
                software.append(Path(environment.file.get_path_or_uri(secret_free=True)))
            else:  # an existing environment, by name or by directory
                software.append(str(vars(environment)))
        if "APPTAINER" in methods and rule.container_img:
            software.append(str(_expand_param(rule.container_img, wildcards)))
        if "ENV_MODULES" in methods and rule.env_modules:
            software.append(str(rule.env_modules))
        return software

    def is_forced(self, outputs: list[str]) -> bool:
        """Returns whether -R, -f or -F names the rule or one of a job's `outputs`."""
        dag = self._rule.workflow.dag
        return self._rule in dag.forcerules or not dag.forcefiles.isdisjoint(outputs)

    def add_spec_input(
        self, get_spec_input: Callable[[Wildcards], str], command: str, **params: Callable[[Wildcards], Any]
    ) -> None:
        """Adds the input `stamp` and more `params`, and stops Snakemake from recording any param.

        Snakemake compares params by `repr`, which changes with the order of keys and the location of a file.
        It skips those that could depend on `output`. If the rule has no message and no report caption, and
        its shell command is `command`, only the job spec needs its own params. Snakemake then skips them.
        """

        def make_untracked(value: Any) -> Callable[..., Any]:
            return lambda wildcards, output: _expand_param(value, wildcards)

        has_report_output = any(file.flags.get("report") for file in self._rule.output)
        if self._rule.message or has_report_output or self._rule.shellcmd != command:
            params = self._params | params
        self._rule.params.__init__()  # `clear` would keep the names and their values
        self._rule.set_params(**{name: make_untracked(value) for name, value in params.items()})
        self._rule.set_input(stamp=lambda wildcards: get_spec_input(wildcards))

    def _validate_form(self) -> None:
        """A step finds its files and params by name, and its fingerprint precedes its job."""
        rule, inputs = self._rule, list(iter_leaves(self._inputs))
        named_counts = len(inputs), len(list(iter_leaves(dict(rule.output.items())))), len(self._params)
        if not rule.log or named_counts != (len(rule.input), len(rule.output), len(rule.params)):
            raise InputError(
                f"The rule {self.name} runs a step, so it needs a log, and a name for each input, output and "
                "param. `unpack` gives none."
            )
        functions = filter(callable, [*inputs, *self._params.values()])
        if any(len(inspect.signature(function).parameters) != 1 for function in functions):
            raise InputError(f"The rule {self.name} runs a step, so its functions can take `wildcards` only.")


class WorkflowAdapter:
    """The state of one Snakemake process."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_main_process = bool(workflow.is_main_process)
        self.is_cluster_job = bool(workflow.remote_exec)
        self.snakefile_directory = Path(workflow.basedir).absolute()
        self.uses_conda = any(
            method.name == "CONDA" for method in workflow.deployment_settings.deployment_method
        )

    @property
    def config_files(self) -> list[Path]:
        """Those of the Snakefile, and those that follow `--configfile`."""
        return list(map(Path, [*self._workflow.configfiles, *self._workflow.overwrite_configfiles]))

    @property
    def config_arguments(self) -> list[str]:
        """The `key=value` pairs that follow `--config`."""
        return list(self._workflow.config_settings.config_args)

    @property
    def is_executing(self) -> bool:
        """Whether this process will run jobs, unlike `--dry-run` or `--summary`. Known after parsing."""
        return (
            self.is_main_process and self._workflow.executor_plugin is not None and not self._workflow.dryrun
        )

    @property
    def is_dry_run(self) -> bool:
        """Whether `--dry-run` was given. Known after parsing."""
        return bool(self._workflow.dryrun)

    @property
    def prints_commands(self) -> bool:
        """Whether `--printshellcmds` was given."""
        return bool(self._workflow.output_settings.printshellcmds)

    @property
    def is_touching(self) -> bool:
        """Whether `--touch` was given."""
        return bool(self._workflow.touch)

    @property
    def skips_hooks(self) -> bool:
        """Whether `--no-hooks` was given."""
        return bool(self._workflow.execution_settings.no_hooks)

    @property
    def has_planned(self) -> bool:
        """Whether the DAG was built and Snakemake's own lock was acquired."""
        return self._workflow.scheduler is not None

    @property
    def is_local_execution(self) -> bool:
        """Whether this is the main process, and its jobs run on this machine."""
        plugin = self._workflow.executor_plugin
        return self.is_main_process and (not plugin or plugin.common_settings.local_exec)

    @property
    def core_count(self) -> int:
        """The value of `--cores`."""
        return int(self._workflow.resource_settings.cores or 1)

    @property
    def memory_limit_mb(self) -> int | None:
        """The value of `--resources mem_mb=`, if it was given."""
        limits = self._workflow.global_resources
        return int(limits["mem_mb"].value) if "mem_mb" in limits else None

    @property
    def log_handlers(self) -> list[Any]:
        """The handlers of the plugins that `--logger` selects."""
        return list(self._workflow.logger_manager.get_log_handlers())

    def flush_log(self) -> None:
        """Waits until the logger plugins, which run in another thread, have handled every record."""
        if listener := self._workflow.logger_manager.queue_listener:
            listener.queue.join()

    def has_rule(self, name: str) -> bool:
        """Returns whether a rule called `name` has been defined."""
        return bool(self._workflow.is_rule(name))

    def set_default_limit(self, resource: str, limit: int) -> None:
        """Limits the sum of `resource` over the running jobs, unless `--resources` already does."""
        if self.is_main_process and resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, limit)

    def disable_default_rate_limit(self) -> None:
        """Unsets `--max-jobs-per-timespan` if it has its default, which is meant for clusters.

        With a limit, the scheduler wakes once a second for every finished job, and waits a second to exit.
        It reads the setting after the DAG is built.
        """
        settings = self._workflow.scheduling_settings
        limit = settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE_LIMIT:
            settings.max_jobs_per_timespan = None

    def cache_signatures(self) -> None:
        """Makes Snakemake inspect each input, param and resource function once, and not twice per call."""
        import snakemake.common
        import snakemake.rules

        get_parameters, parameters_by_code = snakemake.common.get_function_params, {}

        def get_cached_parameters(function: Any) -> Any:
            if not hasattr(function, "__code__") or vars(function):  # an attribute may override the signature
                return get_parameters(function)
            if (key := (function.__code__, inspect.ismethod(function))) not in parameters_by_code:
                parameters_by_code[key] = get_parameters(function)
            return parameters_by_code[key]

        snakemake.common.get_function_params = snakemake.rules.get_function_params = get_cached_parameters

    def index_literal_outputs(self) -> None:
        """Makes Snakemake look up an output without wildcards in a dictionary, and compile no regex."""
        import snakemake.dag
        from snakemake.output_index import OutputIndex

        class LiteralOutputIndex:
            def __init__(self, rules: Iterable[Any]) -> None:
                self._rules_by_file, wildcard_rules = defaultdict[str, set[Any]](set), []
                for rule in rules:
                    files = [str(product.file) for product in rule.products()]
                    if any("{" in file for file in files):
                        wildcard_rules.append(rule)
                    else:
                        for file in files:
                            self._rules_by_file[file].add(rule)
                self._wildcard_index = OutputIndex(wildcard_rules)

            def match_producers(self, file: str) -> set[Any]:
                return {*self._rules_by_file.get(file, ()), *self._wildcard_index.match_producers(file)}

        vars(snakemake.dag).update(OutputIndex=LiteralOutputIndex)

    @contextmanager
    def cache_parsing(self) -> Iterator[None]:
        """Makes Snakemake translate and compile each Snakefile once in the block, and not once per module."""
        import snakemake.workflow  # `tastegraph cache` also imports this module, and needs no Snakemake

        parse, translations = snakemake.workflow.parse, {}

        def parse_once(path: Any, workflow: Any, linemap: dict[int, int], rulecount: int) -> tuple[str, int]:
            if (name := path.get_path_or_uri(secret_free=True)) not in translations:
                code, total_count = parse(path, workflow, linemap=linemap, rulecount=rulecount)
                translations[name] = code, linemap, total_count - rulecount
            code, first_linemap, added_count = translations[name]
            linemap.update(first_linemap)
            return code, rulecount + added_count

        vars(snakemake.workflow).update(parse=parse_once, compile=cache(compile))
        try:
            yield
        finally:
            vars(snakemake.workflow).update(parse=parse, compile=compile)

    def iter_shell_rules(self) -> Iterator[tuple[str, str, Any]]:
        """Yields the name, the shell command and the object of each rule that has a shell command."""
        return ((rule.name, rule.shellcmd, rule) for rule in self._workflow.rules if rule.shellcmd)

    def iter_scheduled_jobs(self) -> Iterator[tuple[str, Wildcards]]:
        """Yields the rule name and the wildcards of each job that Snakemake is about to run."""
        return ((job.rule.name, job.wildcards) for job in self._workflow.dag.needrun_jobs())

    def register_hook(self, name: str, handler: Callable[[], None]) -> None:
        """Registers `handler` as `onstart`, `onsuccess` or `onerror`.

        Snakemake keeps only the last handler of each name, so one that the user adds is chained after it.
        """
        register = getattr(self._workflow, name)

        def chain_handler(user_handler: Callable[[Any], None]) -> None:
            def call_handlers(log: Any) -> None:
                handler()
                user_handler(log)

            register(call_handlers)

        chain_handler(lambda log: None)
        setattr(self._workflow, name, chain_handler)


def _expand_param(value: Any, wildcards: Wildcards) -> Any:
    if callable(value):
        return value(wildcards)
    if type(value) is list:  # as in Snakemake, only the strings at its top level are patterns
        return [_expand_param(item, wildcards) if type(item) is str else item for item in value]
    if type(value) is str:
        for name, text in wildcards.items():
            value = value.replace(f"{{{name}}}", text)
    return value


def _expand_files(value: Any, wildcards: Wildcards) -> Any:
    if callable(value):
        files = value(wildcards)
        return str(files) if isinstance(files, str | Path) else list(map(str, files))
    if isinstance(value, list):
        return [_expand_files(item, wildcards) for item in value]
    return str(value.apply_wildcards(wildcards) if "{" in value else value)
