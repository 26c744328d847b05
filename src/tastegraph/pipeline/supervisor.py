"""Runs a job in a worker process, reports a crash, and leaves no process behind.

The worker cannot do this itself: it handles no signal inside a compiled kernel, and none after a crash.
"""

import ctypes
import faulthandler
import os
import select
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tastegraph.pipeline.job_spec import JobSpec, report_failure
from tastegraph.pipeline.staging import remove_staging_directories

# The path of a named pipe that Snakemake's process holds open. It reaches EOF when that process dies.
LIVENESS_PIPE_VARIABLE = "TASTEGRAPH_LIVENESS_PIPE"
EXIT_TIMEOUT_SECONDS = 2  # for a finished worker's exit handlers, and again for SIGTERM to take effect
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SIGNAL_HINTS = {
    signal.SIGKILL: "The kernel sends it when memory runs out, and so does `kill -9`.",
    signal.SIGTERM: "A cluster sends it when a job reaches its time limit or is cancelled.",
}


def supervise_job(arguments: Sequence[str], client_descriptor: int | None = None) -> int:
    """Runs the job, and returns its exit code once all of its processes have ended.

    `arguments` are those of run_step.py. The job is stopped by SIGINT, SIGTERM or SIGHUP, when Snakemake's
    process dies, and when `client_descriptor` reaches EOF. In the worker process this raises `SystemExit`.
    """
    _, spec_file, log_file, thread_count = arguments
    spec, log = JobSpec.from_file(Path(spec_file)), Path(log_file)
    signal_reader, signal_writer = os.pipe()
    result_reader, result_writer = os.pipe()
    os.set_blocking(signal_writer, False)
    signal.set_wakeup_fd(signal_writer)
    stop_signals = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in (*stop_signals, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    _set_process_option(_PR_SET_CHILD_SUBREAPER, 1)  # orphaned descendants become children of this process
    try:
        liveness_descriptors = _open_liveness_pipe()
    except BrokenPipeError:
        return 1
    liveness_descriptors += [] if client_descriptor is None else [client_descriptor]

    if not (worker_id := os.fork()):
        signal.set_wakeup_fd(-1)
        for number in (*stop_signals, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        for descriptor in (signal_reader, signal_writer, result_reader, *liveness_descriptors):
            os.close(descriptor)
        _run_worker(spec, log, int(thread_count), result_writer)

    exit_code: int | None = None
    wait_status, stop_signal = None, None
    while wait_status is None and stop_signal is None:
        timeout = None if exit_code is None else EXIT_TIMEOUT_SECONDS
        ready = select.select([result_reader, signal_reader, *liveness_descriptors], [], [], timeout)[0]
        if result_reader in ready:
            exit_code = os.read(result_reader, 1)[0]
        elif signal_reader in ready:
            if (number := signal.Signals(os.read(signal_reader, 1)[0])) != signal.SIGCHLD:
                stop_signal = number
            elif (child := os.waitpid(worker_id, os.WNOHANG))[0]:
                wait_status = child[1]
        else:  # a non-daemon thread keeps the finished worker alive, or nothing waits for the job any more
            break
    _terminate_descendants()
    remove_staging_directories(spec, worker_id)
    if exit_code is None and select.select([result_reader], [], [], 0)[0]:  # it finished at the last moment
        exit_code = os.read(result_reader, 1)[0]
    if exit_code is not None:
        return exit_code
    if stop_signal or wait_status is not None:
        code = -stop_signal if stop_signal else os.waitstatus_to_exitcode(wait_status or 0)
        if code != -signal.SIGINT:
            report_failure(spec, log, _describe_exit(code, log))
        return 128 - code if code < 0 else code or 1
    return 1


def _run_worker(spec: JobSpec, log: Path, thread_count: int, result_writer: int) -> None:
    _set_process_option(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with suppress(OSError):
        faulthandler.enable(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666))
    worker_id = os.getpid()
    exit_code = import_module("tastegraph.pipeline.runner").run_job(spec, log, thread_count)
    with suppress(OSError):
        sys.stdout.flush()
    if os.getpid() == worker_id:  # a process that the model forked also returns here if it calls sys.exit
        os.write(result_writer, bytes([exit_code]))
    sys.exit(exit_code)


def _open_liveness_pipe() -> list[int]:
    """Returns the pipe's descriptor if the run has one. Raises `BrokenPipeError` if Snakemake is gone."""
    try:
        descriptor = os.open(os.environ[LIVENESS_PIPE_VARIABLE], os.O_RDONLY | os.O_NONBLOCK)
    except KeyError, OSError:  # a container may not see the pipe
        return []
    with suppress(BlockingIOError):
        os.read(descriptor, 1)
        raise BrokenPipeError
    return [descriptor]


def _terminate_descendants() -> None:
    while _reap_children():
        import psutil

        descendants = psutil.Process().children(recursive=True)
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            for process in descendants:
                with suppress(psutil.NoSuchProcess):
                    stop(process)
            # Waiting for a child reaps it. Orphans are children, so they never remain as zombies.
            descendants = psutil.wait_procs(descendants, EXIT_TIMEOUT_SECONDS)[1]
        if descendants:  # they are in uninterruptible I/O, and end when it does
            return


def _reap_children() -> bool:
    """Collects the children that have exited, and returns whether any is still running."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _describe_exit(code: int, log: Path) -> str:
    if code >= 0:
        return f"its process exited with status {code} before the step had finished."
    number = signal.Signals(-code)
    hint = _SIGNAL_HINTS.get(number, f"The Python traceback of a crash in compiled code is in {log}.")
    return f"its process was ended by {number.name} ({signal.strsignal(number)}). {hint}"


def _set_process_option(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
