"""A built-in model is identified by its key, and not by its file name or class name."""

import subprocess
import sys

import pytest
from graphs import DEFAULTS

from tastegraph.config.building import import_class
from tastegraph.config.entries import resolve_entries
from tastegraph.config.schema import check_config
from tastegraph.evaluation.fit_metadata import get_model_label
from tastegraph.hashing.code import CODE_HASHER
from tastegraph.papers.benchmarks import read_dataset_metadata
from tastegraph.registry import METHODS, MODEL_KEYS, RANKERS, REGISTRIES


@pytest.mark.parametrize("section", REGISTRIES)
def test_registered_classes_inherit_from_base(section):
    registry = REGISTRIES[section]
    for class_path in [registry.tuner, *registry.models.values()]:
        assert issubclass(import_class(class_path), import_class(registry.base))


def test_registry_imports_no_model():
    code = "import sys, tastegraph.registry; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_fitting_jobs_do_not_import_registry():
    steps = [f"tastegraph.steps.train.{name}" for name in ("fit", "rank", "sweep", "sweep_ranker")]
    files = CODE_HASHER.hash_modules([*steps, *(path.partition(":")[0] for path in MODEL_KEYS)]).files
    assert any(file.endswith("/fit.py") for file in files)
    assert not any(file.endswith("/registry.py") for file in files)


def test_label_uses_declared_key_and_ignores_inherited_key():
    renamed = type("Renamed", (import_class(METHODS.base),), {"model_key": "factor_machine"})
    subclass = type("Custom", (renamed,), {})
    assert [get_model_label(renamed()), get_model_label(subclass())] == ["FactorMachine", "Custom"]


def test_entry_lists_nested_model_keys():
    methods = {"nested": {"model": "stack", "models": [{"model": "svd", "tune": {"rank": [2, 4]}}]}}
    config = check_config({"methods": methods, "rankers": {"blend": DEFAULTS["rankers"]["blend"]}})
    entries = resolve_entries(config)
    assert entries["methods"]["nested"].model_keys == ["stack", "svd"]
    assert "blend" in entries["rankers"]["blend"].model_keys


def test_benchmarks_name_registered_models():
    assert {key for data in read_dataset_metadata() for key in data["informed"]} <= {*MODEL_KEYS.values()}


def test_registered_classes_declare_their_keys():
    expected = MODEL_KEYS | {METHODS.tuner: "tuned", RANKERS.tuner: "tuned_ranker"}
    assert {path: vars(import_class(path)).get("model_key") for path in expected} == expected
