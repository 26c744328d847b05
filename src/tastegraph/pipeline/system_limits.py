"""The cores and memory that this process may use, within a container's limits."""

import contextlib
import math
import os
from pathlib import Path

import psutil

CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


def count_usable_cores() -> int:
    """Returns the core count that the CPU affinity and the cgroup quota allow."""
    cores = os.process_cpu_count() or 1
    quota = _read_cgroup_limit("cpu.max") or _read_cgroup_limit(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def get_usable_memory_mb() -> float:
    """Returns the smaller of the physical memory and the cgroup limit, in MB."""
    limits = _read_cgroup_limit("memory.max") or _read_cgroup_limit("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits]) / 1e6


def _read_cgroup_limit(*names: str) -> list[int]:
    """Returns the integers in the cgroup files `names`, or an empty list if they set no limit."""
    with contextlib.suppress(OSError):
        tokens = [token for name in names for token in (CGROUP_DIRECTORY / name).read_text().split()]
        if all(map(str.isdigit, tokens)):
            return list(map(int, tokens))
    return []
