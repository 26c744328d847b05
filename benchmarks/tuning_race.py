"""Races a tuned experiment against LensKit on one thread, and prints a table of docs/performance.md.

    python benchmarks/tuning_race.py DATA [--trials 6] [--seeds 5] [--tuner optuna] [--ranker als]

DATA is a given split, such as MovieLens 100K's u1.base and u1.test. Both libraries search the same ranges for
ALS and item kNN, with the same number of trials and the same validation set. Each then refits its best
candidate and lists ten businesses for the same test users, and one function scores the lists. Imports,
compilation and loading the data are not timed.
Only tastegraph's time includes splitting and the test metrics.

Each seed draws its own validation set, trials and initial factors. The table has the means over the seeds
and the 95% t interval of the paired nDCG difference. The results of each seed go to standard error.
"""

import os

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "LK", "RAYON")}

import json
import subprocess
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import build_inner_folds
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg, sample_test_users
from tastegraph.numerics.cpu_clock import read_cpu_seconds
from tastegraph.rankers.thresholds import resolve_relevant_stars
from tastegraph.rankers.tuning import MAX_VALIDATION_USERS

LIST_LENGTH = 10
SPACES = {
    "als": {
        "factors": {"low": 8, "high": 128, "log": True},
        "penalty": {"low": 1.0, "high": 300.0, "log": True},
        "confidence": {"low": 2.0, "high": 32.0, "log": True},
    },
    "item_knn": {"neighbours": {"low": 10, "high": 1000, "log": True}},
}


def run_lenskit(train: Ratings, relevant_stars: float, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the CPU seconds and the lists of each ranker. `options` become experiment.json."""
    inner_train, validation, _ = build_inner_folds(train, False, options["seed"], 1)[0]
    users = sample_test_users(validation, relevant_stars, MAX_VALIDATION_USERS, options["seed"])
    validation = validation.take((validation.stars >= relevant_stars) & np.isin(validation.users, users))
    with TemporaryDirectory() as directory:
        for name, ratings in {"train": train, "inner_train": inner_train, "validation": validation}.items():
            frame = pd.DataFrame({"user_id": ratings.users, "item_id": ratings.businesses})
            frame.to_parquet(Path(directory, f"{name}.parquet"))
        Path(directory, "experiment.json").write_text(json.dumps(options))
        command = ["uv", "run", "--script", Path(__file__).parent / "peers/tune_lenskit.py", directory]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            raise SystemExit(f"LensKit failed:\n{process.stderr[-3000:]}")
        seconds = json.loads(process.stdout.splitlines()[-1])
        return {name: (seconds[name], np.load(Path(directory, f"{name}.npy"))) for name in options["spaces"]}


def run_race(data: api.Dataset, options: dict[str, Any]) -> dict[str, tuple[float, float, float, float]]:
    """Returns, by ranker, tastegraph's CPU seconds and test nDCG, and then LensKit's, for one seed."""
    trials, seed = options["trials"], options["seed"]
    train, test, _ = data.build_folds(Split(kind="given", folds=1, test_share=0.1), seed)[0]
    relevant_stars = resolve_relevant_stars(None, train.scale)
    users = sample_test_users(test, relevant_stars, None, seed)
    own_results, first_trials = {}, {}
    for name, space in options["spaces"].items():
        start, entry = read_cpu_seconds(), {"model": name, "tune": space}
        results = api.cross_validate_rankers(
            {name: entry}, data, trials=trials, seed=seed, top=LIST_LENGTH, max_users=None, threads=1
        )
        own_results[name] = read_cpu_seconds() - start, results.metrics.loc[name, "ndcg"]
        first_trials[name] = json.loads(results.trials["settings"].iloc[0])
    peer_options = options | {"top": LIST_LENGTH, "users": users.tolist(), "first_trials": first_trials}
    return {
        name: (
            *own_results[name],
            seconds,
            compute_mean_ndcg(RankedLists(users, lists), test, relevant_stars),
        )
        for name, (seconds, lists) in run_lenskit(train, relevant_stars, peer_options).items()
    }


def format_row(name: str, results: Sequence[Sequence[float]]) -> str:
    """Returns the table's row of the ranker `name`, from its result of `run_race` for each seed."""
    seconds, ndcg, peer_seconds, peer_ndcg = np.mean(results, axis=0)
    difference = f"{ndcg - peer_ndcg:+.4f}"
    if len(results) > 1:
        low, high = ttest_rel(*np.transpose(results)[[1, 3]]).confidence_interval()
        difference += f" ({low:+.4f} to {high:+.4f})"
    return (
        f"| `{name}` | {seconds:.1f} s, nDCG {ndcg:.4f} | {peer_seconds:.1f} s, nDCG {peer_ndcg:.4f} "
        f"| {peer_seconds / seconds:.1f} | {difference} |"
    )


@click.command(help=__doc__.partition("\n")[0])
@click.argument("source", metavar="DATA")
@click.option("--trials", default=6, type=click.IntRange(1), help="The budget of each search.")
@click.option("--seeds", default=5, type=click.IntRange(1), help="The number of seeds.")
@click.option("--seed", default=0, help="The first seed.")
@click.option("--ranker", "names", multiple=True, default=list(SPACES), type=click.Choice(list(SPACES)))
@click.option(
    "--tuner",
    default="lenskit",
    type=click.Choice(["lenskit", "optuna"]),
    help="LensKit's own tuner validates ALS after every epoch. A plain Optuna study validates once a trial.",
)
def main(source: str, trials: int, seeds: int, seed: int, names: Sequence[str], tuner: str) -> None:
    import_module("tastegraph.estimators.tpe")
    import_module("numba")
    data = api.load(source, split="given")
    options = {"spaces": {name: SPACES[name] for name in names}, "trials": trials, "tuner": tuner}
    races = []
    for race_seed in range(seed, seed + seeds):
        races.append(run_race(data, options | {"seed": race_seed}))
        for name, result in races[-1].items():
            click.echo(f"seed {race_seed}: {format_row(name, [result])}", err=True)
    click.echo("| ranker | tastegraph | LensKit | speedup | nDCG difference |\n|---|---|---|--:|---|")
    for name in names:
        click.echo(format_row(name, [race[name] for race in races]))


main()
