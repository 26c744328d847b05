"""Estimates the memory, run time and threads that a job requests. No result depends on them."""

import contextlib
import json
import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

from tastegraph.config.entries import EstimatorConfig
from tastegraph.config.study import Study
from tastegraph.pipeline.snakemake_adapter import WorkflowAdapter
from tastegraph.pipeline.system_limits import count_usable_cores, get_usable_memory_mb

INTERPRETER_MB = 400
RETAINED_FRACTION = 0.2  # of a Yelp release's reviews after the default filter, approximately
WALK_STEP_SECONDS = 6  # for two steps on a million unfiltered ratings; quadratic in the rating count
LONG_STUDY_HOURS = 12
JOB_OVERHEAD_SECONDS = 1.0  # the cost of any job
MIN_THREAD_SECONDS = 1.0  # of estimated work for each thread of a job
# Threads scale worse than separate jobs, so a job gets none for this much of a core above a whole number.
NEGLIGIBLE_CORE_FRACTION = 0.2
INNER_THREAD_MEMORY_FRACTION = 0.5  # of a fold's memory, for a thread that works on its trials or batches
# A cluster job waits longer in the queue for more cores and memory, so it requests them more sparingly.
MIN_CLUSTER_THREAD_SECONDS, MAX_CLUSTER_THREADS, CLUSTER_MEMORY_BUDGET_MB = 10.0, 8, 16_000


class JobCost(NamedTuple):
    """What a job requires, relative to the size of the data."""

    seconds: float  # of CPU time per fold and million ratings
    memory_mb: float  # per fold and million ratings
    fold_count: int = 1
    is_thread_safe: bool = True
    is_ranking: bool = False  # whether it may use only the first folds
    is_unfiltered: bool = False  # whether it processes all reviews rather than the filtered ratings


class ResourceEstimator:
    """Scales per-million-rating costs to the size of `study`, within the limits of Snakemake's `workflow`.

    Snakemake evaluates resource functions when a job is ready, by which time the ratings have been counted.
    `get_total_seconds` then returns the estimated CPU time of all model jobs in the run, with their overhead.
    """

    def __init__(
        self, study: Study, workflow: WorkflowAdapter, get_total_seconds: Callable[[], float]
    ) -> None:
        self.study, self.workflow, self._get_total_seconds = study, workflow, get_total_seconds
        self.memory_budget_mb = workflow.memory_limit_mb or int(0.75 * get_usable_memory_mb())
        self.cores = min(count_usable_cores(), workflow.core_count)
        self._get_cached_rating_millions = cache(self._read_rating_millions)
        # Snakemake does not cap `--cores`, ignores it with `-j`, and has no default memory limit.
        workflow.set_default_limit("local_cores", self.cores)
        workflow.set_default_limit("local_mb", self.memory_budget_mb)

    @cached_property
    def model_jobs(self) -> dict[str, JobCost]:
        """The fit, rank, sweep and recommender jobs, by rule name."""
        study, split = self.study, self.study.config.split

        def describe_job(
            entry: EstimatorConfig, seconds: float, fold_count: int, is_ranking: bool = False
        ) -> JobCost:
            memory_mb = 1500 if "businesses" in entry.required_tables else 700
            return JobCost(seconds, memory_mb, fold_count, not entry.serial_classes, is_ranking)

        shard_size = min(split.folds_per_job or split.fold_count, split.fold_count)
        jobs = {
            f"fit_{name}": describe_job(entry, entry.estimated_seconds, shard_size)
            for name, entry in study.methods.items()
        }
        for name, entry in study.rankers.items():
            jobs[f"rank_{name}"] = describe_job(entry, entry.estimated_seconds, split.fold_count, True)
        for sweep in study.sweeps.values():
            for name, batch in sweep.batches.items():
                jobs[f"sweep_{name}"] = describe_job(
                    sweep.entry, batch.estimated_seconds, split.fold_count, sweep.section == "rankers"
                )
        if study.recommender:
            jobs["recommender"] = JobCost(3 * study.recommender.estimated_seconds, 400, is_unfiltered=True)
            jobs["recommend_all"] = JobCost(300, 200, is_unfiltered=True)
        return jobs

    def estimate_seconds(self, name: str, is_planning: bool = False) -> float:
        """Returns the CPU time of the model job `name` without overhead. See `estimate_rating_millions`."""
        job = self.model_jobs[name]
        rating_millions = self.estimate_rating_millions(job.is_unfiltered, is_planning)
        return job.seconds * rating_millions * self._count_folds(job, rating_millions)

    def get_priority(self, name: str) -> int:
        """Returns the `priority` of the model job `name`: the longest start first, and all before figures."""
        return 1 + round(self.model_jobs[name].seconds * self.model_jobs[name].fold_count)

    def make_thread_function(self, name: str) -> Callable[..., int]:
        """Returns the function for the `threads` directive of the model job `name`.

        A local job's fraction of the cores is its fraction of the run's work. So one of many jobs gets one
        thread, and one that would outlast the others gets enough to end with them, as far as memory allows.
        A cluster job's count depends on its own cost alone, since its node calls the function again.
        """

        def count_threads(wildcards: Any) -> int:
            job, seconds = self.model_jobs[name], self.estimate_seconds(name)
            if not job.is_thread_safe:
                return 1
            if self.workflow.is_local_execution:
                cost = seconds + JOB_OVERHEAD_SECONDS
                cores = self.cores * cost / max(cost, self._get_total_seconds())
                thread_count = min(
                    math.ceil(cores - NEGLIGIBLE_CORE_FRACTION), int(seconds / MIN_THREAD_SECONDS)
                )
                budget_mb = self.memory_budget_mb
            else:
                thread_count = min(MAX_CLUSTER_THREADS, int(seconds / MIN_CLUSTER_THREAD_SECONDS))
                budget_mb = CLUSTER_MEMORY_BUDGET_MB
            while thread_count > 1 and self._estimate_memory_mb(job, thread_count) > budget_mb:
                thread_count -= 1
            return max(1, thread_count)

        return count_threads

    def estimate_ranked_fold_count(self, rating_millions: float) -> int:
        """Estimates how many folds the ranking evaluator uses for `rating_millions` million ratings."""
        split, ranking = self.study.config.split, self.study.config.ranking
        if split.kind == "rolling" or not (ranking.max_users and ranking.enough_ratings and rating_millions):
            return split.fold_count
        test_fraction = 1 / split.fold_count if split.kind == "kfold" else split.test_share
        return min(
            split.fold_count, math.ceil(ranking.enough_ratings / (1e6 * rating_millions * test_fraction))
        )

    def make_resource_functions(
        self, memory_mb: float = 400, seconds: float = 10, is_unfiltered: bool = False
    ) -> dict[str, Callable[..., int]]:
        """Returns the functions for the `resources` directive of a rule without folds, by resource name.

        Args:
            memory_mb: The memory in MB per million ratings.
            seconds: The CPU seconds per million ratings.
            is_unfiltered: Whether the job processes all reviews rather than the filtered ratings.
        """
        return self._make_resource_functions(JobCost(seconds, memory_mb, is_unfiltered=is_unfiltered))

    def make_model_resource_functions(self, name: str) -> dict[str, Callable[..., int]]:
        """Returns the functions for the `resources` directive of the model job `name`, by resource name."""
        return self._make_resource_functions(self.model_jobs[name])

    def _make_resource_functions(self, job: JobCost) -> dict[str, Callable[..., int]]:
        def estimate_memory_mb(wildcards: Any, threads: int, attempt: int) -> int:
            required_mb = self._estimate_memory_mb(job, threads) * attempt
            return min(required_mb, self._zero_if_remote(self.memory_budget_mb) or required_mb)

        def estimate_minutes(wildcards: Any, attempt: int) -> int:
            """Overestimates, since a cluster kills a job at its limit and walks scale superlinearly."""
            rating_millions = self.estimate_rating_millions(job.is_unfiltered)
            growth = max(1, self.estimate_rating_millions())
            minutes = math.ceil(15 + 4 * job.seconds * job.fold_count * rating_millions * growth / 60)
            return minutes * 2 ** (attempt - 1)

        return {
            "mem_mb": estimate_memory_mb,
            "runtime": estimate_minutes,
            "local_mb": lambda wildcards, threads, attempt: self._zero_if_remote(
                estimate_memory_mb(wildcards, threads, attempt)
            ),
            "local_cores": lambda wildcards, threads: self._zero_if_remote(threads),
        }

    def estimate_rating_millions(self, is_unfiltered: bool = False, is_planning: bool = False) -> float:
        """Returns the estimated rating count, in millions.

        Args:
            is_unfiltered: Whether to count all reviews rather than the filtered ratings.
            is_planning: Whether the filter has yet to run, so that funnel.json may be from an earlier run.
        """
        if self.workflow.is_dry_run:  # no job runs, so the counts cannot change
            return self._get_cached_rating_millions(is_unfiltered, is_planning)
        return self._read_rating_millions(is_unfiltered, is_planning)

    def _read_rating_millions(self, is_unfiltered: bool, is_planning: bool) -> float:
        filter_config = self.study.config.filter
        if is_unfiltered or filter_config.train_on == "all":
            return self.study.source.estimate_review_count() / 1e6
        with contextlib.suppress(OSError):
            if not is_planning:
                return json.loads((self.study.folder / "data/funnel.json").read_bytes())[-1]["ratings"] / 1e6
        return self.estimate_rating_millions(True) * (
            RETAINED_FRACTION if filter_config.min_user_reviews >= 5 else 1
        )

    def get_runtime_warning(self) -> str | None:
        """Returns a warning if the estimated CPU time is at least `LONG_STUDY_HOURS`, else None."""
        study, config = self.study, self.study.config
        rating_millions = self.estimate_rating_millions(is_planning=True)
        entries: list[Any] = [*study.selected_methods.values(), *study.sweeps.values()]
        ranked_fraction = self.estimate_ranked_fold_count(rating_millions) / config.split.fold_count
        ranking_seconds = ranked_fraction * sum(
            entry.estimated_seconds for entry in study.selected_rankers.values()
        )
        seconds = (sum(entry.estimated_seconds for entry in entries) + ranking_seconds) * rating_millions
        if rating_millions == self.estimate_rating_millions(True):
            seconds += WALK_STEP_SECONDS * rating_millions**2 * max(config.sweeps.walk_steps, default=0)
        hours = seconds * config.split.fold_count / 3600
        if hours < LONG_STUDY_HOURS or config.filter.cities or config.filter.states:
            return None
        return (
            f"This study has roughly {rating_millions:.1f} million ratings, and may take {hours:.0f} CPU "
            "hours or more. To make it smaller, set filter.cities, raise filter.min_user_reviews, lower "
            "split.folds, empty the sweeps, or leave the multistep methods out of `run`. "
            "To spread it over a cluster, use --profile profiles/slurm."
        )

    def _count_folds(self, job: JobCost, rating_millions: float) -> int:
        return self.estimate_ranked_fold_count(rating_millions) if job.is_ranking else job.fold_count

    def _estimate_memory_mb(self, job: JobCost, thread_count: int) -> int:
        """Threads take a fold each. Any others work within those folds, and share their data."""
        rating_millions = self.estimate_rating_millions(job.is_unfiltered)
        fold_count = min(thread_count, self._count_folds(job, rating_millions))
        multiplier = fold_count + INNER_THREAD_MEMORY_FRACTION * (thread_count - fold_count)
        return math.ceil(INTERPRETER_MB + multiplier * job.memory_mb * rating_millions)

    def _zero_if_remote(self, amount: int) -> int:
        """Returns `amount` if jobs run on this machine, else 0."""
        return amount if self.workflow.is_local_execution else 0
