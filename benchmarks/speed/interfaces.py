"""Times each input format, the Python API and the commands, on small, large and skewed synthetic data."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    BIN_DIRECTORY,
    BenchmarkContext,
    measure_cpu_time,
    run_command,
    time_command,
    write_synthetic_data,
)

from tastegraph import api

Timings = Iterator[tuple[str, float]]
METHODS, RANKERS = ["tuned_baseline", "pearson", "projection"], ["popularity", "spreading", "item_knn"]
SMALL_STUDY_CONFIG = {"run": METHODS, "ranking": {"run": RANKERS}, "recommend": {"method": None}}
NO_SWEEPS = {"sweeps": {"user_clusters": [], "business_clusters": [], "walk_steps": []}}


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each operation."""

    def time_interfaces(source: Path) -> dict[str, float]:
        data, directory = api.load(source), Path(mkdtemp(dir=context.scratch_directory))
        run_command([BIN_DIRECTORY / "tastegraph", "init", directory])
        return dict(
            [
                *_time_readers(data.to_frame(), directory),
                *_time_api(data),
                *_time_commands(source, data.filter(), directory),
            ]
        )

    time_interfaces(write_synthetic_data(0.4, context.scratch_directory))  # JIT warm-up
    columns = {
        "Phoenix's size": time_interfaces(write_synthetic_data(1, context.scratch_directory)),
        "ten times": time_interfaces(write_synthetic_data(10, context.scratch_directory, region_count=10)),
        "ten times, one skewed city": time_interfaces(
            write_synthetic_data(10, context.scratch_directory, skew=1.6)
        ),
    }
    yield ["CPU seconds", *columns]
    for name, times in pd.DataFrame(columns).iterrows():
        yield [str(name), *(f"{time:.2g}" if time < 10 else f"{time:.0f}" for time in times)]


def _time_readers(frame: pd.DataFrame, directory: Path) -> Timings:
    frame.to_csv(directory / "ratings.csv", index=False)
    frame.to_parquet(directory / "ratings.parquet")
    numeric_frame = frame.assign(date=frame.date.astype("datetime64[s]").astype(int))
    text = numeric_frame.to_csv(sep="\t", header=False, index=False)
    (directory / "u.data").write_text(text)
    (directory / "ratings.dat").write_text(text.replace("\t", "::"))
    (directory / "all.inter").write_text(
        f"user_id:token\titem_id:token\trating:float\ttimestamp:float\n{text}"
    )
    (directory / "given").mkdir()
    is_test = np.random.default_rng(0).random(len(frame)) < 0.2
    is_active_user = frame.groupby("user_id").stars.transform("size") >= 10
    for name, part in (
        ("train", frame[is_active_user & ~is_test]),
        ("test", frame[is_active_user & is_test]),
    ):
        lines = part.groupby("user_id").business_id.agg(" ".join)
        (directory / f"given/{name}.txt").write_text(
            "".join(f"{user} {line}\n" for user, line in lines.items())
        )

    order = {"column_order": ["user", "business", "stars", "date"]}
    yield (
        "`pandas.read_csv`, for scale",
        _time_call(pd.read_csv, directory / "ratings.csv", parse_dates=["date"]),
    )
    for name, file, options in (
        ("CSV", "ratings.csv", {}),
        ("Parquet", "ratings.parquet", {}),
        ("tabs, without a header", "u.data", order),
        ("`::`", "ratings.dat", order),
        ("RecBole", "all.inter", {}),
        ("a line for each user", "given", {"split": "given", "line_per_user": True}),
    ):
        yield f"`load`: {name}", _time_call(api.load, directory / file, **options)


def _time_api(data: api.Dataset) -> Timings:
    frame, filtered = data.to_frame(), data.filter()
    yield "`from_frame`", _time_call(api.from_frame, frame)
    yield "`filter`", _time_call(data.filter)
    predictor = api.fit("tuned_baseline", data)
    yield "`predict`, every pair", _time_call(predictor.predict, frame.user_id, frame.business_id)
    yield "`cross_validate`, three methods", _time_call(api.cross_validate, METHODS, filtered)
    yield "`cross_validate_rankers`, three rankers", _time_call(api.cross_validate_rankers, RANKERS, filtered)
    seconds, recommender = measure_cpu_time(partial(api.fit_ranker, "blend", filtered), timeout=0)
    yield "`fit_ranker`, `blend`", seconds
    yield "`recommend`, the busiest user", _time_call(recommender.recommend, _get_most_active_user(filtered))


def _time_commands(source: Path, filtered: api.Dataset, directory: Path) -> Timings:
    def time_snakemake(target: str, **config: Any) -> float:
        (directory / "timed.json").write_text(json.dumps({"data": str(source)} | config))
        return time_command([BIN_DIRECTORY / "snakemake", target, "--configfile", "timed.json"], directory)[1]

    given_split_config = {
        "data": "given",
        "line_per_user": True,
        "split": {"kind": "given"},
        "study": "given",
    }
    no_filter = {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}
    yield (
        "`snakemake ranking`, a given split",
        time_snakemake("ranking", **given_split_config, **SMALL_STUDY_CONFIG, filter=no_filter),
    )
    yield "`snakemake recommender`", time_snakemake("recommender", study="served")
    name = filtered.businesses["name"][0].as_py()
    for label, argument in (("--user", _get_most_active_user(filtered)), ("--like", name)):
        command = [BIN_DIRECTORY / "tastegraph", "recommend", "--study", "served", f"{label}={argument}"]
        yield f"`tastegraph recommend {label}`", min(time_command(command, directory)[1] for _ in range(3))
    members = {"seeds": [0, 1], "studies": {"random": {}, "later": {"split": {"kind": "temporal"}}}}
    for label in ("four studies", "nothing to do"):
        seconds = time_snakemake("compare", study="both", compare=members, **SMALL_STUDY_CONFIG, **NO_SWEEPS)
        yield f"`snakemake compare`, {label}", seconds


def _get_most_active_user(data: api.Dataset) -> str:
    return data.ratings.user_ids[data.ratings.user_counts.argmax()]


def _time_call(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    return measure_cpu_time(partial(function, *arguments, **options), timeout=0.5)[0]
