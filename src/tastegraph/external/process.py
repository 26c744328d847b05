"""Runs a command in a child process, logs its output and measures its CPU time."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tastegraph.errors import CommandError, InputError
from tastegraph.external.environments import activate_environment
from tastegraph.numerics.cpu_clock import add_child_seconds
from tastegraph.paths import JOB_LOG_VARIABLE

TAIL_LINE_COUNT = 10
TAIL_BYTE_COUNT = 3000
# These make a deterministic program give the same bytes on any number of cores. A command can override them.
_FIXED_VARIABLES = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "PYTHONHASHSEED": "0",
}
_ACTIVATION_HOOKS = (
    'for hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do test -f "$hook" && . "$hook"; done; '
)
_EXIT_HINTS = {
    126: " Its program is not executable.",
    127: " Its program was not found. Check its name, PATH and the entry's `conda` file.",
}


@contextmanager
def run_command(command: str, conda_file: Path | None = None) -> Iterator[None]:
    """Runs `command` with bash, and then the block, which reads its result.

    The command's output is appended to the job's log. Outside a workflow it goes to a temporary file, which
    is kept after a failure.

    Raises:
        CommandError: The command failed, or the block raised an `InputError`. The message ends with the tail
            of the command's output.
    """
    variables = os.environ.copy() | _FIXED_VARIABLES
    script = f"set -euo pipefail; {command}"
    if conda_file:
        variables, script = activate_environment(conda_file, variables), _ACTIVATION_HOOKS + script
    job_log = variables.pop(JOB_LOG_VARIABLE, None)
    descriptor, log_path = (
        (os.open(job_log, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666), job_log)
        if job_log
        else tempfile.mkstemp(prefix="tastegraph-", suffix=".log")
    )
    is_temporary = not job_log
    try:
        with os.fdopen(descriptor, "a+b", buffering=0) as log:
            log.write(os.fsencode(f"$ {command}\n"))
            start_offset = log.tell()
            try:
                _validate_exit_code(_run_script(script, variables, log, is_supervised=bool(job_log)))
                yield
            except InputError as error:
                is_temporary, tail = False, _read_tail(log, start_offset)
                summary = f"Its output ends with:\n{tail}" if tail else "The command printed nothing."
                raise CommandError(f"{error} {summary}\nThe log is {log_path}.") from None
    finally:
        if is_temporary:
            Path(log_path).unlink()


def _run_script(script: str, variables: dict[str, str], log: BinaryIO, is_supervised: bool) -> int:
    """Returns the exit code of the bash `script`, and adds its CPU time to this thread's clock.

    A job's supervisor ends all of the job's descendants. Without one, the script gets a process group, which
    is killed when the script exits or when this process is interrupted.
    """
    process = subprocess.Popen(
        ["bash", "-c", script],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=subprocess.STDOUT,
        process_group=None if is_supervised else 0,
    )
    try:
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
    finally:
        if not is_supervised:
            with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for zombies
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    add_child_seconds(usage.ru_utime + usage.ru_stime)
    return process.returncode


def _validate_exit_code(exit_code: int) -> None:
    if exit_code < 0:
        raise InputError(f"the command was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}).")
    if exit_code:
        raise InputError(f"the command exited with status {exit_code}.{_EXIT_HINTS.get(exit_code, '')}")


def _read_tail(log: BinaryIO, start_offset: int) -> str:
    """Returns the last lines of `log` after `start_offset`, indented."""
    log.seek(max(start_offset, log.seek(0, os.SEEK_END) - TAIL_BYTE_COUNT))
    lines = log.read().decode(errors="replace").rstrip().splitlines()
    return "\n".join(f"    {line}" for line in lines[-TAIL_LINE_COUNT:])
