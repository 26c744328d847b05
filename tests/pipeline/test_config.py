"""An invalid config raises a one-line error that names the key and the allowed values."""

import pytest
import yaml
from graphs import DEFAULTS
from project import ROOT, merge_configs

from tastegraph.config.comparison import Comparison
from tastegraph.config.entries import flatten_spec
from tastegraph.config.schema import Config, check_config
from tastegraph.config.study import Study
from tastegraph.errors import InputError
from tastegraph.papers.published import diff_settings, read_papers


def build_study(overrides):
    return Study(merge_configs(DEFAULTS, yaml.safe_load(overrides)))


@pytest.mark.parametrize(
    ("overrides", "expected_fragments"),
    [
        ("sed: 1", ["sed: unknown key", "'seed'"]),
        ("filter: {min_user_review: 1}", ["filter.min_user_review", "'min_user_reviews'"]),
        ("filter: 3", ["filter: 3", "a mapping"]),
        ("filter: {min_user_reviews: -1}", ["filter.min_user_reviews: -1", "greater than or equal to 0"]),
        ("split: {kind: random}", ["split.kind", "'kfold', 'holdout', 'temporal'"]),
        ("split: {folds: 1}", ["split.folds", "2 or more"]),
        ("scale: [5, 0]", ["scale: [5, 0]", "[minimum, maximum]"]),
        ("study: ../elsewhere", ["study:", "letters"]),
        ("run: [pearsn]", ["run: unknown method 'pearsn'", "Did you mean 'pearson'"]),
        ("sweeps: {walk_steps: [2, 3]}", ["sweeps.walk_steps: 3", "even"]),
        ("sweeps: {user_clusters: [-25]}", ["sweeps.user_clusters: -25", "greater than or equal to 0"]),
        ("methods: {multistep: {steps: 7}}", ["methods.multistep.steps: 7", "even"]),
        ("methods: {multistep: {step: 4}}", ["methods.multistep.step", "Did you mean 'steps'"]),
        ("methods: {multistp: {steps: 4}}", ["methods.multistp", "'multistep'"]),
        ("methods: {clustered: {user_clusters: -1}}", ["methods.clustered.user_clusters: -1"]),
        ("methods: {projection: {shrinkage: 2}}", ["methods.projection", "normalise"]),
        ("methods: {svd: {rank: 3}}", ["methods.svd.rank is both set and tuned", "set `tune` to null"]),
        ("methods: {svd: {tune: null, penalty: .nan}}", ["methods.svd.penalty", "finite"]),
        ("methods: {mine: {model: wlak}}", ["methods.mine.model", "Did you mean 'walk'"]),
        ("methods: {mine: {model: walk, tune: {steps: [2, 5]}}}", ["methods.mine.tune.steps: 5", "even"]),
        ("methods: {mine: {model: walk, tune: {steps: 4}}}", ["methods.mine.tune.steps", "list of values"]),
        (
            "methods: {mine: {model: walk, centre: mine}}",
            ["methods.mine.centre", "circular reference: methods.mine -> methods.mine"],
        ),
        ("methods: {mine: {model: walk, centre: tuned}}", ["methods.mine.centre: unknown method"]),
        ("methods: {mine: {model: 'nowhere.py:Mine'}}", ["methods.mine.model", "nowhere.py does not exist"]),
        ("methods: {mine: {model: 'pathlib:Path'}}", ["methods.mine.model", "subclass"]),
        ("methods: {mine: {model: regressor, estimator: sklearn.Ridg}}", ["methods.mine", "sklearn.Ridg"]),
        ("methods: {mine: {model: regressor, estimator: sklearn.linear_model.Ridge, alfa: 1}}", ["alfa"]),
        ("methods: {mine: {predictions: absent.csv}}", ["methods.mine.predictions", "absent.csv"]),
        ("reference: als", ["reference: als does not run"]),
        (
            "ranking: {run: [als], reference: blend}",
            ["ranking.reference: blend does not run", "Selected: als"],
        ),
        ("ranking: {run: [alz]}", ["ranking.run", "'als'"]),
        ("ranking: {cutoffs: [0]}", ["ranking.cutoffs: 0"]),
        ("ranking: {relevant_stars: 7}", ["outside the rating scale"]),
        ("rankers: {mine: {lists: absent.csv}}", ["rankers.mine.lists", "absent.csv"]),
        ("recommend: {method: blnd}", ["recommend.method", "'blend'"]),
        ("recommend: {method: by_pearson}", ["cannot be saved"]),
        ("methods: {my-method: {model: means}}", ["methods.my-method", "letters"]),
        ("methods: {converged_baseline: null}", ["methods.knn.centre", "converged_baseline"]),
        ("cuisine_tree: absent.csv", ["cuisine_tree", "absent.csv"]),
    ],
)
def test_invalid_config_error_message(overrides, expected_fragments):
    with pytest.raises(InputError) as error_info:
        build_study(overrides)
    message = str(error_info.value)
    assert all(fragment in message for fragment in expected_fragments), message
    assert "\n" not in message
    assert len(message) < 650


def test_config_yaml_matches_schema_defaults():
    entry_sections = {"methods", "rankers"}
    assert DEFAULTS.keys() == Config.model_fields.keys()
    assert check_config(DEFAULTS).model_dump(exclude=entry_sections) == check_config({}).model_dump(
        exclude=entry_sections
    )


def test_string_values_and_explicit_defaults_give_equal_entries():
    from_typed_values = build_study("methods: {multistep: {steps: 4, decay: 0.001, normalise: true}}")
    from_strings = build_study(
        "methods: {multistep: {steps: '4', decay: 1e-3, normalise: 'True', side: user, centre: 'null'}}"
    )
    assert from_typed_values.methods["multistep"] == from_strings.methods["multistep"]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "workflow/studies").glob("*-20*.yaml")), ids=lambda path: path.stem
)
def test_paper_study_name_includes_protocol(path):
    assert build_study(path.read_text()).name == f"demo-{path.stem}"


def test_tuned_method_is_skipped_if_its_sweep_is_disabled():
    methods = build_study("sweeps: {walk_steps: []}").methods
    assert "turned off" in methods["multistep_selected"].skip_reason
    assert methods["clustered_selected"].skip_reason is None


def test_null_unsets_merged_hyperparameter():
    methods = build_study(
        "methods: {knn: {model: walk, similarity: null, centre: null}, "
        "mine: {model: walk, steps: null, tune: {steps: [2, 4]}}}"
    ).methods
    assert methods["knn"] == methods["projection"]
    assert methods["mine"].spec["settings"]["grid"] == [{"steps": [2, 4]}]


def test_recommender_is_default_target_unless_disabled():
    assert build_study("{}").targets == ["report/demo.html", "results/demo/recommender.npz"]
    assert build_study("recommend: {method: null}").targets == ["report/demo.html"]


def test_only_modified_methods_differ_from_papers():
    def find_differences(overrides):
        methods = {name: flatten_spec(entry.spec) for name, entry in build_study(overrides).methods.items()}
        return [
            difference
            for paper in read_papers().values()
            for difference in diff_settings(paper["settings"], methods)
        ]

    assert find_differences("{}") == []
    assert find_differences("methods: {pearson: {side: business, centre: naive_baseline}}") == [
        "pearson.side is business, not user",
        "pearson.centre is means, not null",
    ]


def test_resolved_config_reproduces_study_after_defaults_change():
    original = build_study("methods: {hybrid: {steps: 4}}")
    saved_config = original.resolved_config
    edits = {
        "methods": {
            "pearson": {"side": "business"},
            "cosine": {"tune": {"shrinkage": [1]}},
            "new": {"model": "means"},
        }
    }
    reloaded = Study(merge_configs(merge_configs(DEFAULTS, edits), saved_config))
    assert reloaded.config.run == list(original.methods)
    assert {name: reloaded.methods[name] for name in original.methods} == original.methods
    assert reloaded.rankers == original.rankers


def test_robustness_study_includes_each_paper_protocol(monkeypatch):
    monkeypatch.chdir(ROOT)  # the members' study files are relative to the working directory
    overrides = yaml.safe_load((ROOT / "workflow/studies/robustness.yaml").read_bytes())
    protocols = {
        study.name: study.protocol for study in Comparison(merge_configs(DEFAULTS, overrides)).studies
    }
    for label, paper in zip(("sawant", "ha"), read_papers().values(), strict=True):
        matching_names = [
            name for name, protocol in protocols.items() if not diff_settings(paper["protocol"], protocol)
        ]
        assert matching_names == [f"demo-robustness-{label}-seed0"]
