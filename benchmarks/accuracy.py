"""Runs the studies behind docs/accuracy.md through the workflow, and prints their tables.

uv run python benchmarks/accuracy.py --yelp PHOENIX --movielens RATINGS.csv --peers

Run it in the repository's root. Existing outputs are reused.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd
import yaml

from tastegraph.metrics.significance import ClusterRobustEstimator, Interval

BASELINE, BUILTIN_METHODS = "tuned_baseline", ["factor_machine", "ensemble"]
PEERS = yaml.safe_load(Path(__file__).with_name("peers").joinpath("entries.yaml").read_bytes())["methods"]
UNDATED_METHODS = {
    "ensemble_no_dates": {"model": "stack", "models": ["factor_machine", BASELINE], "dates": False}
}
UNFILTERED = {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}
HOLDOUTS = {"kind": "holdout", "folds": 3, "test_share": 0.1}


class Study(NamedTuple):
    """A study's config overrides, its methods, and the command-line option that supplies its data."""

    config: dict[str, Any]
    methods: list[str]
    source: str = "yelp"


STUDIES = {
    "filtered": Study({}, [*BUILTIN_METHODS, *UNDATED_METHODS, *PEERS]),
    "unfiltered": Study(
        {"filter": UNFILTERED, "split": HOLDOUTS}, [*BUILTIN_METHODS, *UNDATED_METHODS, *PEERS]
    ),
    "filtered-train-on-all": Study({"filter": {"train_on": "all"}}, BUILTIN_METHODS),
    **{
        f"{name}-latest-{percent}": Study(
            {"filter": filter_config, "split": {"kind": "temporal", "test_share": percent / 100}},
            BUILTIN_METHODS,
        )
        for name, filter_config in (("filtered", {}), ("unfiltered", UNFILTERED))
        for percent in (10, 20, 30)
    },
    "movielens": Study({"filter": UNFILTERED, "split": HOLDOUTS}, [*BUILTIN_METHODS, *PEERS], "movielens"),
}


def run_snakemake(targets: list[str], config: dict[str, Any], cores: int) -> None:
    """Builds `targets` with the overrides in `config`. Snakemake's output goes to stderr."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "study.json")
        file.write_text(json.dumps(config))
        command = [sys.executable, "-m", "snakemake", *targets, "--cores", str(cores), "--configfile", file]
        subprocess.run(command, check=True, stdout=sys.stderr)


def run_study(name: str, data: Path, peers: bool, cores: int) -> tuple[Path, list[str]]:
    """Runs the study `name` on `data`. Returns its output directory and the methods with predictions."""
    study, directory = STUDIES[name], Path("results", f"accuracy-{name}")
    config = study.config | {"data": str(data), "study": directory.name, "methods": UNDATED_METHODS | PEERS}
    methods = [BASELINE, *(method for method in study.methods if peers or method not in PEERS)]
    run_snakemake(
        [str(directory / "predictions" / f"{m}.parquet") for m in methods], config | {"run": methods}, cores
    )
    return directory, methods


def format_table(directory: Path, methods: list[str]) -> str:
    """Returns a Markdown table of the RMSE, gain over `BASELINE` and CPU time of `methods` in `directory`."""
    predictions = {
        method: pd.read_parquet(directory / "predictions" / f"{method}.parquet").sort_values(
            ["fold", "user_id", "business_id"]
        )
        for method in methods
    }
    estimator = ClusterRobustEstimator(
        *(pd.factorize(predictions[BASELINE][key])[0] for key in ("fold", "user_id", "business_id"))
    )
    scores = {
        method: estimator.estimate_rmse((frame.stars - frame.prediction).to_numpy())
        for method, frame in predictions.items()
    }

    def format_interval(interval: Interval) -> str:
        return f"{interval.value:.4f} ({interval.low:.4f} to {interval.high:.4f})"

    lines = ["| method | RMSE | gain | CPU seconds |", "|---|---|---|---|"]
    for method in sorted(methods, key=lambda method: scores[method].value):
        gain = (
            ""
            if method == BASELINE
            else format_interval(estimator.compute_interval(scores[BASELINE] - scores[method]))
        )
        lines.append(
            f"| `{method}` | {scores[method].value:.4f} | {gain} "
            f"| {read_cpu_seconds(directory, method):.1f} |"
        )
    lines.append(f"\n{len(predictions[BASELINE]):,} test ratings.")
    if peers := [method for method in methods if method in PEERS]:
        best = min(peers, key=lambda peer: scores[peer].value)
        difference = scores[best] - scores["ensemble"]
        lines.append(
            f"Lead of `ensemble` over `{best}`: {format_interval(estimator.compute_interval(difference))}."
        )
    return "\n".join(lines)


def read_cpu_seconds(directory: Path, method: str) -> float:
    """Returns the CPU seconds of `method`, summed over all folds."""
    return json.loads((directory / "fits" / f"{method}.json").read_text())["seconds"]


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Choice(list(STUDIES)))
@click.option("--yelp", type=click.Path(exists=True, path_type=Path), help="The 2013 Phoenix data.")
@click.option(
    "--movielens", type=click.Path(exists=True, path_type=Path), help="MovieLens 100K, with a header."
)
@click.option("--peers", is_flag=True, help="Also run the other libraries of peers/entries.yaml.")
@click.option("--cores", default=1, show_default=True)
def main(studies: tuple[str, ...], peers: bool, cores: int, **sources: Path | None) -> None:
    selected_studies = studies or [name for name, study in STUDIES.items() if sources[study.source]]
    if not selected_studies or not all(sources[STUDIES[name].source] for name in selected_studies):
        raise click.UsageError("Specify the studies' data with --yelp or --movielens.")
    for name in selected_studies:
        data = sources[STUDIES[name].source]
        click.echo(f"\n## {name}\n\n{format_table(*run_study(name, data, peers, cores))}")


if __name__ == "__main__":
    main()
