"""Counts a run's jobs, and estimates the time that the remaining ones take."""

from typing import NamedTuple

MIN_TIMED_JOBS = 3  # before the first estimate


class RunningJob(NamedTuple):
    """A job that Snakemake has started."""

    label: str
    log: str | None  # the path of its first log
    start_time: float


class JobProgress:
    """The progress of a run. All times are in seconds, on one clock.

    Attributes:
        pending_costs: The relative cost of each job that has not finished, by the path of its log.
        running_jobs: By Snakemake's job id.
    """

    def __init__(self) -> None:
        self.finished_count = self.total_count = 0
        self.pending_costs: dict[str | None, float] = {}
        self.running_jobs: dict[int, RunningJob] = {}
        self._timed_count, self._timed_cost, self._timed_seconds, self._peak_concurrency = 0, 0.0, 0.0, 1

    def start_job(self, job_id: int, job: RunningJob) -> None:
        """Records that `job` is running."""
        self.running_jobs[job_id] = job
        self._peak_concurrency = max(self._peak_concurrency, len(self.running_jobs))

    def finish_job(self, job_id: int, now: float, is_restored: bool) -> None:
        """Records the success of a running job. The time of a restored job predicts nothing."""
        job = self.running_jobs.pop(job_id)
        self.finished_count += 1
        if (cost := self.pending_costs.pop(job.log, None)) and not is_restored:
            self._timed_count += 1
            self._timed_cost += cost
            self._timed_seconds += now - job.start_time

    def estimate_remaining_seconds(self, now: float) -> float | None:
        """Scales the remaining costs by the seconds per cost so far. Returns None until that is known."""
        if self._timed_count < MIN_TIMED_JOBS:
            return None
        seconds_per_cost = self._timed_seconds / self._timed_cost
        elapsed_by_log = {job.log: now - job.start_time for job in self.running_jobs.values()}
        remaining = []
        for log, cost in self.pending_costs.items():
            elapsed = elapsed_by_log.get(log, 0)
            # A job that exceeds its estimate is assumed to be two thirds done.
            remaining.append(max(cost * seconds_per_cost - elapsed, elapsed / 2))
        return max([sum(remaining) / self._peak_concurrency, *remaining])

    def format_status(self, now: float) -> str:
        """Returns the job counts and the time left."""
        seconds = self.estimate_remaining_seconds(now)
        time_left = "" if seconds is None else f", about {format_duration(max(seconds, 1))} left"
        return f"{self.finished_count}/{self.total_count} jobs{time_left}"


def format_duration(seconds: float) -> str:
    """Returns `seconds` in whole seconds, minutes, or hours and minutes."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"
