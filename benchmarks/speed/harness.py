"""The datasets and timers that the benchmark sections have in common."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from tastegraph import api
from tastegraph.data.splitting.validation_sets import Fold, build_kfold_masks
from tastegraph.estimators.base import clone
from tastegraph.metrics.rating import compute_rmse
from tastegraph.models.base import Model
from tastegraph.models.prediction import predict_ratings

BENCHMARKS_DIRECTORY = Path(__file__).parents[1]
BIN_DIRECTORY = Path(sys.executable).parent
sys.path.append(str(BENCHMARKS_DIRECTORY))


class Timing(NamedTuple):
    """The CPU seconds and the RMSE of fitting and predicting one fold."""

    seconds: float
    rmse: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, RMSE {self.rmse:.4f}"


@dataclass(eq=False)
class BenchmarkContext:
    """The data source, the peers' virtual environment, and a temporary directory."""

    data: str
    peers: Path | None
    scratch_directory: Path

    @cached_property
    def unfiltered(self) -> api.Dataset:
        return api.load(self.data)

    @cached_property
    def filtered(self) -> api.Dataset:
        return self.unfiltered.filter()

    def time_peer(self, function_name: str, data: api.Dataset, fold: int = 0, **params: Any) -> Timing | None:
        """Times a peer on one of ten folds, in a subprocess.

        Args:
            function_name: A `prepare_*` function of peers/time_predictions.py.
            data: The dataset to split.
            fold: The index of the test fold.
            **params: The keyword arguments of that function.

        Returns:
            The timing, or None if the peer runs out of memory.
        """
        if self.peers is None:
            raise SystemExit("This section needs --peers.")
        held_out = build_kfold_masks(len(data), 10, 0)[fold]
        tables = {
            "train": data.table.filter(~held_out),
            "test": data.table.filter(held_out),
            "businesses": data.businesses,
        }
        for name, table in tables.items():
            pq.write_table(table, self.scratch_directory / f"{name}.parquet")
        if function_name == "prepare_default_model":
            params["businesses"] = str(self.scratch_directory / "businesses.parquet")
        command = [
            self.peers / "bin/python",
            BENCHMARKS_DIRECTORY / "peers/time_predictions.py",
            function_name,
            self.scratch_directory,
            json.dumps(params),
        ]
        result = json.loads(run_command(command).splitlines()[-1])
        return result and Timing(**result)


def run_command(command: list[Any], directory: Path | None = None) -> str:
    """Runs `command` in `directory` and returns its stdout. Exits if the command fails."""
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{process.stderr[-3000:]}")
    return process.stdout


def time_command(command: list[Any], directory: Path) -> tuple[float, float]:
    """Runs `command` in `directory`, and returns its wall-clock seconds and CPU seconds."""

    def read_clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = read_clocks()
    run_command(command, directory)
    wall, cpu = (end - start for start, end in zip(before, read_clocks(), strict=True))
    return wall, cpu


@cache
def get_first_fold(data: api.Dataset) -> Fold:
    """Returns the first of ten random folds of `data`."""
    held_out = build_kfold_masks(len(data), 10, 0)[0]
    return Fold(data.ratings.take(~held_out), data.ratings.take(held_out), held_out)


def measure_cpu_time(function: Callable[[], Any], timeout: float = 4) -> tuple[float, Any]:
    """Returns the minimum CPU seconds of up to five calls of `function`, and its result.

    No further call starts once the total exceeds `timeout` CPU seconds.
    """
    times: list[float] = []
    while len(times) < 5 and sum(times) <= timeout:
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def time_model(model: Model, data: api.Dataset, timeout: float = 4) -> Timing:
    """Times fitting and predicting the first fold of `data` with `model`, with an empty cache on each run."""
    train, test, _ = get_first_fold(data)
    warmup_train = train.take(np.arange(min(len(train), 2000)))
    predict_ratings(clone(model).fit(warmup_train), test)  # JIT warm-up
    seconds, prediction = measure_cpu_time(
        lambda: predict_ratings(clone(model).fit(replace(train)), test), timeout
    )
    return Timing(seconds, compute_rmse(test.stars, prediction.values))


@cache
def load_synthetic_data(
    size: float, scratch_directory: Path, region_count: int | None = None, skew: float = 1
) -> api.Dataset:
    """Loads the dataset that `write_synthetic_data` writes for the same arguments."""
    return api.load(write_synthetic_data(size, scratch_directory, region_count, skew))


@cache
def write_synthetic_data(
    size: float, scratch_directory: Path, region_count: int | None = None, skew: float = 1
) -> Path:
    """Writes a synthetic dataset in Yelp's format, and returns its directory.

    Args:
        size: The review count relative to Phoenix.
        scratch_directory: The parent of the new directory.
        region_count: The number of regions; by default Phoenix's.
        skew: The factor on the log standard deviation of both degree distributions.
    """
    from official_size import get_table_path, write_table

    from tastegraph.data.demo import PHOENIX, generate_dataset, write_businesses

    spec = replace(PHOENIX.scale_size(size), region_count=region_count or PHOENIX.region_count)
    spec = replace(
        spec,
        activity_sigma=spec.activity_sigma * skew,
        popularity_sigma=spec.popularity_sigma * skew,
        max_user_reviews=round(spec.max_user_reviews * skew**3),
    )
    businesses, reviews = generate_dataset(spec, seed=7)
    directory = scratch_directory / f"generated-{size}-{region_count}-{skew}"
    directory.mkdir()
    write_businesses(get_table_path(directory, "business"), businesses)
    write_table(get_table_path(directory, "review"), reviews, {})
    return directory
