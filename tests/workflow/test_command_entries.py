"""Entries with `command` in the workflow: their outputs, reruns and errors."""

import json
import shlex
import sys

import pandas as pd
from project import Project

SCRIPT = """
import json, sys
import pyarrow as pa, pyarrow.parquet as pq
test, params = pq.ParquetFile(sys.argv[1]).read(), json.load(open(sys.argv[2]))
print("predicting")
pq.write_table(test.append_column("prediction", pa.repeat(params["value"], len(test))), sys.argv[3])
"""


def test_command_reruns_only_when_its_script_changes(tmp_path):
    def build_entry(script):
        return {
            "command": f"{shlex.quote(sys.executable)} '{script}' {{test}} {{params}} {{output}}",
            "value": 3,
        }

    methods = {
        "edited": build_entry("my scripts/edited.py"),
        "unedited": build_entry("my scripts/unedited.py"),
        "failing": {"command": "echo no memory; exit 3 # {output}"},
    }
    project = Project(tmp_path, methods=methods, split={"folds_per_job": 1})
    for name in ("edited", "unedited"):
        project.write_file(f"my scripts/{name}.py", SCRIPT)
    targets = [f"results/s/parts/{name}.1.parquet" for name in methods]

    output = project.run_snakemake(*targets, "--keep-going", expect_failure=True)
    assert (
        "Error in fit_failing: fold 1: the command exited with status 3. Its output ends with:\n"
        "    no memory\nThe log is results/s/logs/fit_failing.1.log."
    ) in output
    predictions = pd.read_parquet(project.root / targets[0])
    assert set(predictions.fold) == {1} and set(predictions.prediction) == {3}
    assert "\npredicting\n" in (project.output_directory / "logs/fit_edited.1.log").read_text(
        encoding="utf-8"
    )
    assert json.loads((project.output_directory / "parts/edited.1.json").read_bytes())["seconds"] > 0.05

    # A comment counts, since inline script metadata is one.
    project.write_file("my scripts/edited.py", f"# dependencies = []{SCRIPT}")
    (project.root / targets[1]).unlink()
    result = project.run_workflow(*targets[:2])
    assert (result.computed, result.restored) == ({"fit_edited"}, {"fit_unedited"})
