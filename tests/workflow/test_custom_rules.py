"""A user's step rules with checkpoints, temporary files, undeclared reads and outputs that studies share."""

import shutil

import pytest
from project import Project

RULES = """
checkpoint choose:
    input: study.folder / "folds.parquet"
    output: study.folder / "choice.txt"
    shell: "echo pearson > {output:q}"

rule describe:
    input: predictions=study.folder / "predictions/{method}.parquet"
    output: text=temp(study.folder / "temporary/{method}.txt")
    log: study.folder / "logs/describe_{method}.log"
    params: names=["{method}"]
    shell: step("describe")

rule copy_description:
    input: text=study.folder / "temporary/{method}.txt"
    output: text=study.folder / "chosen/{method}.txt"
    log: study.folder / "logs/copy_{method}.log"
    shell: step("copy_text")

def get_chosen_file(wildcards):
    method = Path(checkpoints.choose.get().output[0]).read_text().strip()
    return study.folder / f"chosen/{method}.txt"

rule chosen:
    input: get_chosen_file

rule share:
    input: ratings=study.folder / "data/ratings.parquet"
    output: text="paper/folds.bin"
    log: study.folder / "logs/share.log"
    shell: step("read_sibling")

stamp_rules()
"""
STEPS = {
    "describe": "task.outputs['text'].write_text(task.params['names'][0])",
    "copy_text": "run_command(['cp', task.inputs['text'], path := task.outputs['text']]), path.read_text()",
    "read_sibling": "(task.inputs['ratings'].parents[1] / 'folds.parquet').copy(task.outputs['text'])",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rules"))
    project.write_file("Snakefile", (project.root / "Snakefile").read_text() + RULES)
    for name, statement in STEPS.items():
        project.write_file(
            f"{name}.py", f"from subprocess import run as run_command\ndef run(task): {statement}"
        )
    return project


def test_jobs_after_a_checkpoint_are_current_and_backed_up(project):
    project.run_rules("chosen")
    assert (project.output_directory / "chosen/pearson.txt").read_text() == "pearson"
    assert project.get_pending_rules("chosen") == set()
    project.write_file("results/s/chosen/pearson.txt", "edited")
    project.run_rules("chosen", "--config", "seed=2")
    assert [path.read_text() for path in project.output_directory.glob("backups/chosen/*")] == ["edited"]


def test_shared_output_and_sibling_read_belong_to_the_running_study(project):
    seeds = {"s": 2, "t": 1}
    for study, seed in seeds.items():
        project.run_rules("split", "--config", f"study={study}", f"seed={seed}")
    for study in ("s", "t", "s"):
        config = ["--config", f"study={study}", f"seed={seeds[study]}"]
        shutil.rmtree(project.root / ".snakemake/metadata")
        assert "Kept as" not in project.run_snakemake("share", *config)
        expected = (project.root / "results" / study / "folds.parquet").read_bytes()
        assert (project.root / "paper/folds.bin").read_bytes() == expected


def test_rules_with_one_log_and_passwords_in_entries_are_rejected(project):
    entry = "methods={theirs: {predictions: 'https://me:hunter2@127.0.0.1/a.csv'}}"
    output = project.run_snakemake("--dry-run", "--config", entry, expect_failure=True)
    assert "has a URL with a password" in output and "hunter2" not in output
    snakefile = (project.root / "Snakefile").read_text()
    project.write_file("Snakefile", snakefile.replace("logs/share.log", "logs/filter.log"))
    assert "both have the log" in project.run_snakemake("share", "--dry-run", expect_failure=True)
