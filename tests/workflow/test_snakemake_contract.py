"""What pipeline/snakemake_adapter.py assumes of Snakemake. Run this first after upgrading Snakemake."""

import json
import subprocess

import pytest
from preloaded_python import get_preloaded_python

SNAKEFILE = """
import json
from tastegraph.pipeline.snakemake_adapter import StepRule, WorkflowAdapter

adapter, observed = WorkflowAdapter(workflow), {}
adapter.set_default_limit("licenses", 1)
adapter.cache_signatures()
adapter.index_literal_outputs()

with adapter.cache_parsing():
    include: "included.smk"

rule copy:
    input: source="source.txt", others=lambda wildcards: [f"{wildcards.name}.txt"]
    output: target="out/{name}.txt"
    log: "logs/{name}.log"
    params: label="label {name}"
    shell: "echo {params.label} {params.added} {input.stamp} > {output.target}"

((_, _, rule_object),) = adapter.iter_shell_rules()
step_rule = StepRule(rule_object, "module")

def write_spec(wildcards):
    adapter.disable_default_rate_limit()
    names = ["is_main_process", "is_cluster_job", "is_executing", "is_local_execution", "is_touching"]
    names += ["skips_hooks", "has_planned", "uses_conda", "core_count", "memory_limit_mb"]
    names += ["is_dry_run", "prints_commands"]
    observed.update({name: getattr(adapter, name) for name in [*names, "config_arguments", "config_files"]})
    observed.update(
        inputs=step_rule.expand_inputs(wildcards),
        outputs=step_rule.expand_outputs(wildcards),
        temp_outputs=step_rule.expand_temp_outputs(wildcards),
        params=step_rule.expand_params(wildcards),
        log=step_rule.expand_log(wildcards),
        software=step_rule.get_software(wildcards),
        matches=[step_rule.match_output("out/b.txt"), step_rule.match_output("b.txt")],
        is_forced=step_rule.is_forced(["out/source.txt"]),
        has_rules=[adapter.has_rule("copy"), adapter.has_rule("other")],
    )
    save_observations()
    return "spec.json"

def save_observations(**more):
    observed.update(more)
    Path("observed.json").write_text(json.dumps(observed, default=str))

step_rule.add_spec_input(write_spec, "step", added=lambda wildcards: config.get("added"))
adapter.register_hook("onstart", lambda: save_observations(
    scheduled=[[name, dict(wildcards.items())] for name, wildcards in adapter.iter_scheduled_jobs()],
    has_planned=adapter.has_planned,
    log_handlers=adapter.flush_log() or [type(handler).__module__ for handler in adapter.log_handlers],
    license_limit=workflow.global_resources["licenses"].value,
    is_rate_limited=workflow.scheduler.job_rate_limiter is not None,
))

onstart:
    save_observations(has_chained_hook="scheduled" in observed)
"""


@pytest.fixture
def run_snakemake(tmp_path):
    def run_and_observe(*arguments):
        command = [get_preloaded_python(), "-m", "snakemake", "out/source.txt", "--cores", "3", *arguments]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        return json.loads((tmp_path / "observed.json").read_text()), output

    files = {"Snakefile": SNAKEFILE, "included.smk": "observed['is_included'] = True\n", "c.yaml": "a: 1"}
    for name, text in (files | {"source.txt": "", "spec.json": ""}).items():
        (tmp_path / name).write_text(text)
    return run_and_observe


def test_adapter_observes_a_run(run_snakemake, tmp_path):
    observed, _ = run_snakemake("--resources", "mem_mb=500", "--configfile", "c.yaml", "--config", "added=1")
    assert observed == {
        **dict.fromkeys(["is_main_process", "is_executing", "is_local_execution", "has_planned"], True),
        **dict.fromkeys(["is_cluster_job", "is_touching", "skips_hooks", "uses_conda", "is_forced"], False),
        "is_included": True,
        "core_count": 3,
        "memory_limit_mb": 500,
        "is_dry_run": False,
        "prints_commands": False,
        "config_arguments": ["added=1"],
        "config_files": [str(tmp_path / "c.yaml")] * 2,
        "inputs": {"source": "source.txt", "others": ["source.txt"]},
        "outputs": {"target": "out/source.txt"},
        "temp_outputs": [],
        "params": {"label": "label source"},
        "log": "logs/source.log",
        "software": [],
        "matches": [{"name": "b"}, None],
        "has_rules": [True, False],
        "scheduled": [["copy", {"name": "source"}]],
        "license_limit": 1,
        "log_handlers": [],
        "is_rate_limited": False,
        "has_chained_hook": True,
    }
    assert (tmp_path / "out/source.txt").read_text() == "label source 1 spec.json\n"
    assert "Nothing to be done" in run_snakemake("--config", "added=2")[1]  # params are not tracked


def test_adapter_observes_options(run_snakemake, tmp_path):
    observed, _ = run_snakemake("--force", "--max-jobs-per-timespan", "5/1s", "--logger", "tastegraph")
    assert observed["log_handlers"] == ["snakemake_logger_plugin_tastegraph"]
    assert observed["is_forced"] and observed["is_rate_limited"]
    observed, _ = run_snakemake("--dry-run", "-p", "--no-hooks", "--forcerun", "out/source.txt")
    assert observed["is_dry_run"] and observed["prints_commands"]
    assert observed["is_forced"] and observed["skips_hooks"] and not observed["is_executing"]
    assert run_snakemake("--touch")[0]["is_touching"]
