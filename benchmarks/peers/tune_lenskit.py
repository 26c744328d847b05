# /// script
# requires-python = ">=3.15"
# dependencies = ["lenskit[tune]==2026.4.0"]
# ///
"""Tunes, refits and runs LensKit's rankers for benchmarks/tuning_race.py. Prints CPU seconds as JSON.

    uv run --script benchmarks/peers/tune_lenskit.py DIRECTORY

It reads experiment.json and the tables of DIRECTORY, and writes RANKER.npy there with each ranker's lists.
Imports, reading and building LensKit's datasets are not timed.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from lenskit import batch, topn_pipeline
from lenskit.als import ImplicitMFScorer
from lenskit.data import Dataset, ItemListCollection, from_interactions_df
from lenskit.knn import ItemKNNScorer
from lenskit.logging import LoggingConfig
from lenskit.metrics import NDCG
from lenskit.pipeline import Pipeline
from lenskit.training import TrainingOptions
from lenskit.tuning import PipelineTuner, TuningSpec

EPOCH_COUNT = 10
SCORERS = {
    "als": (ImplicitMFScorer, {"epochs": EPOCH_COUNT}),
    "item_knn": (ItemKNNScorer, {"feedback": "implicit"}),
}
# LensKit's name of each hyperparameter, and the offset of its values: a rated pair weighs 1 + `weight`.
PARAMETERS = {
    "factors": ("embedding_size", 0),
    "penalty": ("regularization", 0),
    "confidence": ("weight", -1),
    "neighbours": ("max_nbrs", 0),
}


def convert_space(space: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Converts tastegraph's logarithmic ranges to LensKit's search parameters."""
    converted = {}
    for key, bounds in sorted(space.items()):
        name, offset = PARAMETERS[key]
        low, high = bounds["low"] + offset, bounds["high"] + offset
        converted[name] = {"type": type(low).__name__, "min": low, "max": high, "scale": "log"}
    return converted


class Experiment:
    """The data and the options of experiment.json."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.options = directory, json.loads((directory / "experiment.json").read_text())
        self.train, self.inner_train = (
            from_interactions_df(pd.read_parquet(directory / f"{name}.parquet"))
            for name in ("train", "inner_train")
        )
        validation = pd.read_parquet(directory / "validation.parquet")
        self.validation = ItemListCollection.from_df(validation, "user_id")

    def build_pipeline(self, name: str, params: dict[str, Any]) -> Pipeline:
        scorer_class, defaults = SCORERS[name]
        return topn_pipeline(scorer_class(**defaults | params), n=self.options["top"])

    def fit_and_rank(
        self, name: str, params: dict[str, Any], train: Dataset, users: Any
    ) -> ItemListCollection:
        pipeline = self.build_pipeline(name, params)
        pipeline.train(train, TrainingOptions(rng=self.options["seed"]))
        return batch.recommend(pipeline, users, n_jobs=1)

    def search_with_lenskit(self, name: str, space: dict[str, Any]) -> dict[str, Any]:
        """Uses `PipelineTuner`, which validates ALS after every epoch and stops early."""
        trials, top = self.options["trials"], self.options["top"]
        search = {
            "metric": "NDCG@10",
            "list_length": top,
            "default_points": trials,
            "max_epochs": EPOCH_COUNT,
        }
        # The tuner's first trial is the pipeline's configuration, so that is tastegraph's first random trial.
        first_trial = self.options["first_trials"][name].items()
        params = {PARAMETERS[key][0]: value + PARAMETERS[key][1] for key, value in first_trial}
        pipeline = self.build_pipeline(name, params).config
        spec = TuningSpec(search=search, space={"scorer": space}, pipeline=pipeline)
        tuner = PipelineTuner(spec, self.directory / name, self.options["seed"])
        tuner.set_data(self.inner_train, self.validation)
        return tuner.run().best_config()

    def search_with_optuna(self, name: str, space: dict[str, Any]) -> dict[str, Any]:
        """Validates each trial once, as tastegraph does."""
        metric = NDCG(n=self.options["top"])

        def compute_ndcg(trial: optuna.Trial) -> float:
            params = {
                key: getattr(trial, f"suggest_{bounds['type']}")(key, bounds["min"], bounds["max"], log=True)
                for key, bounds in space.items()
            }
            lists = self.fit_and_rank(name, params, self.inner_train, self.validation)
            return np.mean([metric.measure_list(items, self.validation.lookup(key)) for key, items in lists])

        sampler = optuna.samplers.TPESampler(seed=self.options["seed"])
        study = optuna.create_study(sampler=sampler, direction="maximize")
        study.optimize(compute_ndcg, self.options["trials"])
        return study.best_params


def main(directory: Path) -> None:
    LoggingConfig().apply()
    experiment, seconds = Experiment(directory), {}
    options = experiment.options
    search = getattr(experiment, f"search_with_{options['tuner']}")
    for name, space in options["spaces"].items():
        start = time.process_time()
        params = search(name, convert_space(space))
        ranked = experiment.fit_and_rank(name, params, experiment.train, options["users"])
        seconds[name] = time.process_time() - start
        lists = np.full((len(options["users"]), options["top"]), -1)
        for row, user in enumerate(options["users"]):
            items = ranked.lookup(user).ids()
            lists[row, : len(items)] = items
        np.save(directory / f"{name}.npy", lists)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
