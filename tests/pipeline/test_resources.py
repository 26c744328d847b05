"""The estimates of memory, threads and run time."""

import json
from types import SimpleNamespace

import pytest
from graphs import DEFAULTS
from project import merge_configs

from tastegraph.config.study import Study
from tastegraph.pipeline import resources, system_limits

YELP_CONFIG = {"data": "yelp", "accept_yelp_terms": True}  # no job runs, so nothing is downloaded
UNFILTERED = {"filter": {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}}
ONE_FOLD = {"split": {"kind": "last"}}
USER_MODEL_SOURCE = """
from tastegraph.models.baselines.mean_predictor import MeanPredictor

class Slow(MeanPredictor):
    estimated_seconds = 100.0
"""


@pytest.fixture(autouse=True)
def _temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_estimator(overrides, scheduled=(), cores=16, memory_limit_mb=None):
    """Returns the estimator of a run of the model jobs `scheduled`, which is local if there are any."""
    workflow = SimpleNamespace(
        memory_limit_mb=memory_limit_mb,
        core_count=cores,
        is_local_execution=bool(scheduled),
        is_dry_run=False,
        set_default_limit=lambda *_: None,
    )
    estimator = resources.ResourceEstimator(
        Study(merge_configs(DEFAULTS, overrides)),
        workflow,
        lambda: sum(estimator.estimate_seconds(name) + resources.JOB_OVERHEAD_SECONDS for name in scheduled),
    )
    estimator.cores = cores
    return estimator


def count_threads(overrides, scheduled, **options):
    estimator = make_estimator(overrides, scheduled, **{"memory_limit_mb": 10**6} | options)
    return [estimator.make_thread_function(name)({}) for name in scheduled]


@pytest.mark.parametrize(
    ("overrides", "expects_warning"),
    [(UNFILTERED, False), (YELP_CONFIG, False), (YELP_CONFIG | UNFILTERED, True)],
)
def test_runtime_warning_only_above_threshold(overrides, expects_warning):
    assert (
        "raise filter.min_user_reviews" in (make_estimator(overrides).get_runtime_warning() or "")
    ) == expects_warning


def test_memory_estimate_uses_download_size_then_rating_count():
    estimator = make_estimator({"data": "http://127.0.0.1/Yelp-JSON.zip"})
    get_read_memory, get_fit_memory = (
        estimator.make_resource_functions(memory_mb=1500, is_unfiltered=is_unfiltered)["mem_mb"]
        for is_unfiltered in (True, False)
    )
    assert get_read_memory({}, 1, 1) < 500

    parsed_directory, data_directory = estimator.study.source.directory, estimator.study.folder / "data"
    parsed_directory.mkdir(parents=True), data_directory.mkdir(parents=True)
    with (parsed_directory / "Yelp-JSON.zip").open("wb") as sparse_file:
        sparse_file.truncate(4_345_335_132)
    (parsed_directory / "download.json").write_text(json.dumps({"path": sparse_file.name}))
    assert get_read_memory({}, 1, 1) == pytest.approx(400 + 1500 * 7, rel=0.05)
    (data_directory / "funnel.json").write_text('[{"ratings": 7000000}, {"ratings": 2000000}]')
    assert (get_fit_memory({}, 1, 1), get_fit_memory({}, 1, 2)) == (3400, 6800)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000", "memory.max": "2000000000"},
        {
            "cpu/cpu.cfs_quota_us": "50000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "2000000000",
        },
    ],
)
def test_cgroup_limits_cap_cores_and_memory(tmp_path, monkeypatch, files):
    monkeypatch.setattr(system_limits, "CGROUP_DIRECTORY", tmp_path)
    unlimited = system_limits.count_usable_cores(), system_limits.get_usable_memory_mb()
    (tmp_path / "cpu.max").write_text("max 100000"), (tmp_path / "memory.max").write_text("max")
    assert (system_limits.count_usable_cores(), system_limits.get_usable_memory_mb()) == unlimited
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (system_limits.count_usable_cores(), system_limits.get_usable_memory_mb()) == (1, 2000)


@pytest.mark.parametrize("name", ["rank_stacked", "fit_ensemble", "recommender", "recommend_all"])
def test_only_long_job_gets_all_cores_with_one_fold(name):
    assert count_threads(YELP_CONFIG | ONE_FOLD, [name]) == [16]


def test_cores_are_divided_in_proportion_to_work():
    assert count_threads(YELP_CONFIG, ["rank_stacked", "rank_popularity"], cores=2) == [2, 1]
    assert count_threads(YELP_CONFIG, ["fit_pearson", "fit_cosine"], cores=2) == [1, 1]
    assert count_threads(YELP_CONFIG, ["fit_pearson", "fit_cosine"], cores=8) == [4, 4]


def test_cluster_job_gets_threads_in_proportion_to_its_own_work():
    estimator = make_estimator(YELP_CONFIG | ONE_FOLD)
    assert estimator.make_thread_function("rank_stacked")({}) == resources.MAX_CLUSTER_THREADS
    assert estimator.make_thread_function("fit_global_mean")({}) == 1


def test_cluster_job_threads_are_limited_by_memory_but_not_by_that_of_the_host():
    estimator = make_estimator(YELP_CONFIG, memory_limit_mb=1000)
    thread_count = estimator.make_thread_function("fit_ensemble")({})
    get_memory = estimator.make_model_resource_functions("fit_ensemble")["mem_mb"]
    assert 1 < thread_count < resources.MAX_CLUSTER_THREADS
    assert get_memory({}, thread_count, 1) <= resources.CLUSTER_MEMORY_BUDGET_MB


def test_short_job_gets_one_thread():
    assert count_threads({}, ["fit_global_mean"]) == [1]


def test_threads_follow_the_rating_count_after_filtering():
    estimator = make_estimator({}, ["fit_global_mean"], cores=2, memory_limit_mb=10**6)
    (data_directory := estimator.study.folder / "data").mkdir(parents=True)
    (data_directory / "funnel.json").write_text('[{"ratings": 20000000}]')
    assert estimator.make_thread_function("fit_global_mean")({}) == 2


def test_user_class_and_command_get_one_thread(tmp_path):
    (tmp_path / "slow_model.py").write_text(USER_MODEL_SOURCE)
    methods = {"own": {"model": f"{tmp_path}/slow_model.py:Slow"}, "tool": {"command": "cp {train} {output}"}}
    for name in methods:
        assert count_threads(YELP_CONFIG | {"methods": methods}, [f"fit_{name}"]) == [1]


def test_command_in_a_sweep_grid_gets_one_thread():
    methods = {"tool": {"command": "cp {train} {output}"}}
    for centres, expected in ((["tuned_baseline"], []), (["tuned_baseline", "tool"], ["CommandModel"])):
        sweeps = {"centre": {"method": "knn", "grid": {"centre": centres}}}
        study = Study(merge_configs(DEFAULTS, {"methods": methods, "sweeps": sweeps}))
        assert study.sweeps["centre"].entry.serial_classes == expected


def test_threads_are_limited_by_memory():
    estimator = make_estimator(YELP_CONFIG, ["fit_svd"], memory_limit_mb=4000)
    thread_count = estimator.make_thread_function("fit_svd")({})
    get_memory = estimator.make_model_resource_functions("fit_svd")["mem_mb"]
    assert 1 < thread_count < 16
    assert get_memory({}, thread_count, 1) < get_memory({}, thread_count + 1, 1) == 4000


def test_threads_within_a_fold_need_less_memory_than_folds():
    one_fold_mb, ten_fold_mb = (
        make_estimator(YELP_CONFIG | split).make_model_resource_functions("fit_svd")["mem_mb"]({}, 4, 1)
        for split in (ONE_FOLD, {})
    )
    assert one_fold_mb < ten_fold_mb
