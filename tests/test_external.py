"""Entries with `command`, through the config functions and the Python API."""

import json
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from tastegraph import api
from tastegraph.config.commands import list_conda_files
from tastegraph.config.entries import resolve_entries
from tastegraph.config.portable import PortableConfig
from tastegraph.config.schema import check_config
from tastegraph.config.study import Study
from tastegraph.errors import InputError
from tastegraph.external.environments import get_environment_link
from tastegraph.external.process import run_command
from tastegraph.external.references import ESTIMATOR_MODULE, list_command_paths
from tastegraph.external.template import render_command
from tastegraph.numerics.cpu_clock import read_cpu_seconds
from tastegraph.rankers import lists

COPY_FILES = "cp {train} {test} {params} . && echo run >> runs && cp result.parquet {output}"
RATINGS = pd.DataFrame(
    [
        (f"u{user}", f"b{business}", 1 + (user + business) % 5, f"2020-01-{1 + business:02} 12:{user:02}:00")
        for user in range(12)
        for business in range(9)
        if business != user % 9 and business != (user + 1) % 9
    ],
    columns=["user_id", "business_id", "stars", "date"],
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Runs each test in its own directory, with temporary files at a path that needs quoting."""
    (temporary_directory := tmp_path / "a 'b' \"c\" $HOME").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def data():
    return api.from_frame(RATINGS)


def write_result(**columns):
    pd.DataFrame(columns).to_parquet("result.parquet")


def resolve_method(entry):
    return resolve_entries(check_config({"methods": {"mine": entry}}))["methods"]["mine"]


@pytest.mark.parametrize("word", ["{output}", '"{output}"', "'{output}'"])
def test_placeholder_reaches_program_verbatim(word):
    path = Path('/a b/it\'s "$HOME" `id` *')
    command = render_command(f"printf '%s|' {word} '{{{{x}}}}'", {"output": path})
    assert subprocess.check_output(["bash", "-c", command], text=True) == f"{path}|{{x}}|"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "x {trian} {output}"}, r"methods.mine: .*unknown placeholder \{trian\}.*'train'"),
        ({"command": "x ${HOME} {output}"}, "literal brace twice"),
        ({"command": "x {output:q}"}, r"unknown placeholder \{output:q\}"),
        ({"command": "x } {output}"}, "unpaired brace"),
        ({"command": "x {train}"}, r"no \{output\}"),
        ({"command": "x {output}", "conda": "missing.yaml"}, "missing.yaml does not exist"),
        ({"command": "x {output}", "model": "svd"}, "cannot be combined with `model: svd`"),
    ],
)
def test_invalid_entry_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        resolve_method(entry)


def test_labels_are_not_params_and_nested_conda_files_are_listed():
    Path("env.yaml").write_text("dependencies: []")
    entry = {"command": "x {output}", "conda": "env.yaml", "family": "Mine", "rank": 2}
    resolved = resolve_method(entry)
    assert resolved.labels["family"] == "Mine" and "family" not in resolved.spec["settings"]
    assert resolve_method(resolved.resolved_config).spec == resolved.spec
    assert list_conda_files(resolve_method({"model": "stack", "models": [entry]})) == [Path("env.yaml")]


def test_variant_inherits_command_and_searches_range():
    methods = {
        "mine": {"command": "x {params} {output}", "rank": 2, "epochs": 5},
        "variant": {"extends": "mine", "tune": {"rank": {"low": 1, "high": 64}}},
    }
    search = resolve_entries(check_config({"methods": methods}))["methods"]["variant"].spec["settings"]
    assert search["model"]["settings"] == {
        "command": "x {params} {output}",
        "conda": None,
        "epochs": 5,
        "seed": 0,
    }
    assert search["grid"][0]["rank"]["high"] == 64


def test_method_receives_files_without_test_stars(data):
    write_result(user_id=["u1", "u0"], business_id=["b1", "b0"], prediction=[9.0, 2.5])
    predictor = api.fit("mine", data, command=COPY_FILES, rank=3, unset=None, seed=7)
    predictions = predictor.predict(["u0", "u1", "u0"], ["b0", "b1", "b0"], "2020-02-01")
    assert list(predictions.prediction) == [2.5, 5.0, 2.5]
    assert list(pd.read_parquet("test.parquet")) == ["user_id", "business_id", "date"]
    assert json.loads(Path("params.json").read_text()) == {"rank": 3, "seed": 7}
    train = pd.read_parquet("train.parquet").set_index(["user_id", "business_id"]).sort_index()
    expected = RATINGS.set_index(["user_id", "business_id"]).sort_index()
    assert list(train.stars) == list(expected.stars)
    assert list(train.date) == list(pd.to_datetime(expected.date))
    assert not list(Path(tempfile.tempdir).iterdir())


def test_method_receives_extra_columns_and_test_timestamps():
    data = api.from_frame(RATINGS.assign(useful=RATINGS.stars * 2), extra_columns={"ratings": ["useful"]})
    write_result(user_id=["u0"], business_id=["b0"], prediction=[3])
    api.fit("mine", data, command=COPY_FILES).predict("u0", "b0", "2020-02-01 08:30:00")
    train, test = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet")
    assert list(train["extra:useful"]) == list(train.stars * 2)
    assert test.to_dict("list") == {
        "user_id": ["u0"],
        "business_id": ["b0"],
        "date": [pd.Timestamp("2020-02-01 08:30")],
    }


def test_ranker_runs_once_for_all_batches(data, monkeypatch):
    monkeypatch.setattr(lists, "iter_batch_slices", lambda count, _: (slice(i, i + 1) for i in range(count)))
    write_result(user_id=["u0", "u0", "u1", "u1"], business_id=["b0", "b1", "b1", "b2"], score=[1, 2, 4, 3])
    ranker, train = api.ranker("mine", command=COPY_FILES).fit(data.ratings), data.ratings
    assert lists.compute_top_k_lists(ranker, train, np.array([1, 0]), 3).tolist() == [[1, 2, -1], [1, 0, -1]]
    assert Path("runs").read_text() == "run\n"
    assert pd.read_parquet("test.parquet").to_dict("list") == {"user_id": ["u0", "u1"]}
    params = json.loads(Path("params.json").read_text())
    assert params == {"seed": 0, "list_length": 3, "candidates": [f"b{index}" for index in range(9)]}


@pytest.mark.parametrize(
    ("business", "message"), [("b5", "one of this user's training ratings"), ("b0", "`candidates`")]
)
def test_ranker_may_list_only_unrated_candidates(data, business, message):
    train = data.ratings.take(data.ratings.businesses != 0)
    write_result(user_id=["u0"], business_id=[business], rank=[1])
    with pytest.raises(InputError, match=message):
        api.ranker("mine", command=COPY_FILES).fit(train).generate_lists(np.array([0]), 1)


def test_tuning_passes_candidates_and_hides_test_ratings(data):
    Path("constant.py").write_text(
        "import json, sys, pyarrow as pa, pyarrow.parquet as pq\n"
        "train, test = (pq.ParquetFile(file).read() for file in sys.argv[1:3])\n"
        "print(len(train) + len(test), file=open('sizes', 'a'))\n"
        "values = pa.repeat(json.load(open(sys.argv[3]))['value'], len(test))\n"
        "pq.write_table(test.append_column('prediction', values), sys.argv[4])\n"
    )
    command = f"{shlex.quote(sys.executable)} constant.py {{train}} {{test}} {{params}} {{output}}"
    method = api.method("mine", command=command, tune={"value": [1, 3]})
    results = api.cross_validate({"mine": method}, data, kind="holdout", folds=1, test_share=0.25)
    assert set(results.predictions.prediction) == {3}
    training_count = len(RATINGS) - len(results.predictions)
    assert Path("sizes").read_text().split() == list(map(str, [training_count] * 2 + [len(RATINGS)]))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("exit 3", "exited with status 3"),
        ("false | cat", "exited with status 1"),
        ("no-such-program", "program was not found"),
        ("kill -9 $$", "signal 9"),
        ("true", "wrote no file"),
        ("echo text > {output}", "malformed file: {output} is not a valid Parquet file"),
        ("cp {test} {output}", "no column for prediction"),
    ],
)
def test_failure_names_entry_fold_cause_and_log(data, command, cause):
    method = api.method("mine", command=f"seq 101 140; {command} # {{output}}")
    with pytest.raises(InputError) as raised:
        api.cross_validate({"mine": method}, data, folds=2)
    message = str(raised.value)
    assert message.startswith("mine, fold 0: ") and cause in message
    assert "    140\n" in message and "    101\n" not in message
    assert "\n101\n" in Path(message.rpartition("The log is ")[2].removesuffix(".")).read_text()


def test_cpu_clock_includes_descendants():
    start_seconds = read_cpu_seconds()
    with run_command(
        f"{shlex.quote(sys.executable)} -Sc 'import time\nwhile time.process_time() < 0.2: pass'; :"
    ):
        assert read_cpu_seconds() - start_seconds >= 0.2


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(process_id):
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_interrupt_kills_descendants():
    def interrupt_main_thread():
        wait_until(Path("pid").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous_handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt_main_thread).start()
    with pytest.raises(KeyboardInterrupt), run_command("sleep 60 & echo $! > p; sleep 0.1; mv p pid; wait"):
        pass
    signal.signal(signal.SIGUSR1, previous_handler)
    wait_until(lambda: not is_running(int(Path("pid").read_text())))


def test_conda_environment_is_activated(tmp_path, monkeypatch):
    prefix, conda_file = tmp_path / "my env", Path("env.yaml")
    for name, text in {
        "bin/tool": '#!/bin/sh\necho "$FROM_HOOK $FROM_FILE ${PYTHONPATH-unset}"',
        "etc/conda/activate.d/hook.sh": "export FROM_HOOK=1$UNSET_VARIABLE",
        "conda-meta/state": '{"env_vars": {"FROM_FILE": "2"}}',
    }.items():
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)
    conda_file.write_text("dependencies: []")
    get_environment_link(conda_file).parent.mkdir(parents=True)
    get_environment_link(conda_file).symlink_to(prefix)
    monkeypatch.setenv("PYTHONPATH", "elsewhere")
    with run_command("tool > printed", conda_file):
        assert Path("printed").read_text() == "1 2 unset\n"


def test_command_paths_include_quoted_files_and_local_imports():
    Path("my code/package").mkdir(parents=True)
    Path("my code/main.py").write_text("import os, package.first")
    Path("my code/package/first.py").write_text("from .second import x")
    Path("my code/package/second.py").write_text("import main")
    spec = {"settings": {"command": "python 'my code/main.py' --weights=w.bin {output}<in.txt"}}
    paths = list_command_paths({"spec": spec, "modules": [ESTIMATOR_MODULE]})
    assert {"w.bin", "in.txt", "my code/main.py.lock"} < {*paths}
    assert {Path(path).name for path in paths if Path(path).is_file()} == {
        "main.py",
        "first.py",
        "second.py",
    }


def test_portable_config_has_no_absolute_command_path(tmp_path):
    for name in ("my tool", "settings.ini"):
        Path(name).touch()
    entry = {"command": f"'{tmp_path}/my tool' --ini=settings.ini {{output}}"}
    portable = PortableConfig(Study({"methods": {"mine": entry}, "recommend": {"method": None}}))
    assert portable.config["methods"]["mine"]["command"] == "'inputs/my tool' --ini=settings.ini {output}"
    assert portable.required_files == {"inputs/my tool", "settings.ini"}
