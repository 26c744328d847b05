"""`map_parallel` and `compute_once`: order, errors, the thread budget and CPU time."""

import time
from threading import Barrier, Event, Lock, get_ident

import pytest

from tastegraph.numerics.cpu_clock import TUNING_CLOCK, read_clocks
from tastegraph.numerics.parallel import compute_once, map_parallel, use_threads

TIMEOUT_SECONDS = 30


def test_runs_on_the_calling_thread_by_default():
    assert map_parallel(lambda _: get_ident(), range(5)) == [get_ident()] * 5


@pytest.mark.parametrize("thread_count", [1, 2, 5])
def test_nested_calls_keep_the_order_and_the_budget(thread_count):
    lock, running_counts = Lock(), [0]

    def square_value(value):
        with lock:
            running_counts.append(running_counts[-1] + 1)
        time.sleep(0.001)
        with lock:
            running_counts.append(running_counts[-1] - 1)
        return value * value

    with use_threads(thread_count):
        results = map_parallel(lambda length: map_parallel(square_value, range(length)), range(9))
    assert results == [[value * value for value in range(length)] for length in range(9)]
    assert max(running_counts) <= thread_count


def test_inner_loop_gets_the_threads_of_a_single_outer_item():
    barrier = Barrier(3, timeout=TIMEOUT_SECONDS)
    with use_threads(3):
        for _ in range(2):  # the threads return to the budget
            [arrivals] = map_parallel(lambda _: map_parallel(lambda _: barrier.wait(), range(3)), [0])
            assert sorted(arrivals) == [0, 1, 2]


def test_raises_the_error_of_the_first_failed_item_and_starts_no_other():
    has_failed, started = Event(), []

    def raise_error(index):
        started.append(index)
        if index == 0:
            has_failed.wait(TIMEOUT_SECONDS)
        has_failed.set()
        raise ValueError(f"item {index}")

    with use_threads(2), pytest.raises(ValueError, match="item 0"):
        map_parallel(raise_error, range(10))
    assert sorted(started) == [0, 1]


def test_caller_is_charged_the_cpu_and_tuning_time_of_its_workers():
    barrier = Barrier(2, timeout=TIMEOUT_SECONDS)

    def consume_cpu(seconds):
        barrier.wait()
        with TUNING_CLOCK.measure():
            deadline = time.thread_time() + seconds
            while time.thread_time() < deadline:
                pass

    before = read_clocks()
    with use_threads(2):
        map_parallel(consume_cpu, [0.02, 0.02])
    after = read_clocks()
    assert after.cpu_seconds - before.cpu_seconds >= after.tuning_seconds - before.tuning_seconds >= 0.04


def test_concurrent_misses_compute_once():
    barrier, cache, calls = Barrier(3, timeout=TIMEOUT_SECONDS), {}, []

    def compute_value():
        calls.append(get_ident())
        time.sleep(0.01)
        return object()

    def get_value(_):
        barrier.wait()
        return compute_once(cache, "key", compute_value)

    with use_threads(3):
        assert map_parallel(get_value, range(3)) == [cache["key"]] * 3
    assert len(calls) == 1


def test_interrupt_stops_the_inner_loops_of_the_workers():
    has_started, is_interrupted, has_ended, inner_items = Event(), Event(), Event(), []
    caller = get_ident()

    def run_inner_loop(_):
        if get_ident() == caller:
            has_started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        has_started.set()
        is_interrupted.wait(TIMEOUT_SECONDS)
        try:
            map_parallel(inner_items.append, range(5))
        finally:
            has_ended.set()

    with pytest.raises(KeyboardInterrupt), use_threads(2):
        map_parallel(run_inner_loop, range(4))
    is_interrupted.set()
    assert has_ended.wait(TIMEOUT_SECONDS)
    assert inner_items == []
