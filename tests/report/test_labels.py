"""An entry's description and family are passed to the report, and never to a model."""

import pytest
from graphs import DEFAULTS
from project import merge_configs

from tastegraph.config.study import Study

MODEL_SOURCE = '''
from dataclasses import dataclass
from tastegraph.models.base import Model

@dataclass
class Glm(Model):
    """A linear model
    of counts.

    Details.
    """
    family: str = "normal"

@dataclass
class Bare(Model):
    size: int = 1
'''


def resolve_methods(**configs):
    return Study(merge_configs(DEFAULTS, {"methods": configs})).methods


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labelled_models.py"
    path.write_text(MODEL_SOURCE)
    return path


def test_default_entries_have_description_and_family():
    for entry in (DEFAULTS["methods"] | DEFAULTS["rankers"]).values():
        assert entry["family"] and entry["description"].endswith(".")


def test_labels_do_not_affect_fit_inputs():
    before, after = (
        resolve_methods(),
        resolve_methods(tuned_baseline={"description": "Mine.", "family": "Ours"}),
    )
    assert after == before  # equality ignores the labels and the resolved config
    assert after["tuned_baseline"].labels == {"description": "Mine.", "family": "Ours"}
    assert after["knn_tuned"].labels == before["knn_tuned"].labels != before["tuned_baseline"].labels


def test_hyperparameter_named_family_is_not_a_label(model_file):
    methods_by_name = resolve_methods(
        mine={"model": f"{model_file}:Glm", "family": "poisson"},
        svd={"model": f"{model_file}:Glm", "tune": None},  # inherits the default labels in the merge
        bare={"model": f"{model_file}:Bare", "family": "Ours"},
    )
    assert [methods_by_name[name].spec["settings"]["family"] for name in ("mine", "svd")] == [
        "poisson",
        "normal",
    ]
    assert (
        methods_by_name["mine"].labels
        == methods_by_name["svd"].labels
        == {"description": "A linear model of counts."}
    )
    assert methods_by_name["bare"].labels == {"description": "", "family": "Ours"}
