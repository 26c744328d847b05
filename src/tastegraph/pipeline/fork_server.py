"""Forks a run's local jobs from one process that has loaded the libraries.

Loading them takes longer than most jobs' own work. A job's shell command sends its arguments, environment and
standard streams to the server, which loads no library until a job needs one and is not in the run cache. From
then on it loads those of the later jobs whenever it is idle. Neither the steps nor the user's code is
loaded ahead.
"""

import atexit
import gc
import marshal
import os
import select
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from tastegraph.pipeline.fork_client import ADDRESS_VARIABLE

# The libraries that are safe to fork: an imported name -> the modules that a job with that import loads.
LIBRARIES = {
    "numpy": ["numpy.random"],
    "pyarrow": ["pyarrow.parquet", "pandas"],  # Arrow imports pandas for its first conversion
    "pandas": ["pandas"],
    "scipy.sparse": ["scipy.sparse"],
    "scipy.special": ["scipy.special"],
    "scipy.optimize": ["scipy.optimize"],
    "numba": ["numba.core.registry"],
    "jinja2": ["jinja2"],
    "matplotlib": ["matplotlib.figure", "matplotlib.backends.backend_svg", "matplotlib.backends.backend_pdf"],
    "seaborn": ["seaborn"],
}
# By default glibc returns freed arrays to the system, and mapping them again is slow.
MALLOC_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class _Request:
    """A client's standard streams, arguments to run_step.py, environment and working directory."""

    def __init__(
        self, streams: list[int], arguments: list[str], environment: dict[str, str], working_directory: str
    ) -> None:
        self.streams, self.arguments = streams, arguments
        self.environment, self.working_directory = environment, working_directory

    def apply_environment(self) -> None:
        """Gives this process the client's environment and working directory."""
        os.chdir(self.working_directory)
        os.environ.clear()
        os.environ.update(self.environment)


def select_libraries(imports: Collection[str]) -> list[str]:
    """Returns the modules to preload for a job whose code imports the dotted names `imports`."""
    return [module for name, modules in LIBRARIES.items() if name in imports for module in modules]


def import_libraries(modules: list[str]) -> None:
    """Imports `modules`, and exempts their objects from garbage collection, which would copy their memory."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
        if "numba.core.registry" in modules:
            sys.modules["numba.core.registry"].cpu_target.target_context.refresh()
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def launch_server(command: list[str], address: str, modules: list[str]) -> Iterator[None]:
    """Runs the server on the socket `address` during the block. If it cannot, jobs load their libraries.

    `modules` are those that the scheduled jobs preload.
    """
    with ExitStack() as stack:
        if sys.platform == "linux":  # elsewhere, system libraries do not survive a fork
            with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
                listener.bind(address)
                listener.listen(socket.SOMAXCONN)
                descriptor, environment = listener.fileno(), MALLOC_SETTINGS | os.environ
                arguments = [*command, "--serve", str(descriptor), *modules]
                stack.enter_context(Popen(arguments, stdin=PIPE, pass_fds=[descriptor], env=environment))
                os.environ[ADDRESS_VARIABLE] = address
                stack.callback(os.environ.pop, ADDRESS_VARIABLE, None)
        yield


def serve_jobs(listener_descriptor: int, modules: list[str]) -> None:
    """Forks a supervisor for each connection, until standard input reaches EOF. See `launch_server`."""
    listener, child_ids = socket.socket(fileno=listener_descriptor), set[int]()
    # This runs last at exit. Python would then finalize every module, which copies all the memory of a fork.
    atexit.register(os._exit, 0)
    with suppress(KeyboardInterrupt):
        import_libraries(["tastegraph.pipeline.supervisor", "tastegraph.pipeline.runner"])
        while sys.stdin not in _wait_for_request(listener, modules):
            connection, _ = listener.accept()
            if not (request := _receive_request(connection)):
                connection.close()
                continue
            with suppress(Exception):  # the job repeats the import, and reports the error
                _preload_libraries(request)
            if not (child_id := os.fork()):
                listener.close()
                _run_request(request, connection.detach())  # the worker closes the descriptor
                os._exit(0)
            for descriptor in (connection.detach(), *request.streams):
                os.close(descriptor)
            child_ids = {pid for pid in child_ids if not os.waitpid(pid, os.WNOHANG)[0]} | {child_id}
    listener.close()
    for child_id in child_ids:
        os.waitpid(child_id, 0)


def _wait_for_request(listener: socket.socket, modules: list[str]) -> list[Any]:
    """Pops and imports `modules` until `listener` or standard input is readable, and returns which is.

    The imports wait until a job has needed one of them, since a run that only restores needs none.
    """
    streams = [listener, sys.stdin]
    if sys.modules.keys() & select_libraries(LIBRARIES):
        while modules and not select.select(streams, [], [], 0)[0]:
            with suppress(Exception):  # a job repeats the import, and reports the error
                import_libraries([modules.pop(0)])
    return select.select(streams, [], [])[0]


def _receive_request(connection: socket.socket) -> _Request | None:
    """Returns None if the client ended before it had sent its request."""
    streams: list[int] = []
    try:
        streams = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as file:
            return _Request(streams, *marshal.load(file))
    except OSError, EOFError:
        for stream in streams:
            os.close(stream)
        return None


def _preload_libraries(request: _Request) -> None:
    """Imports the libraries of the job's step, unless the job will be restored from the run cache."""
    from tastegraph.pipeline.job_spec import JobSpec
    from tastegraph.pipeline.runner import is_cached

    spec = JobSpec.from_file(Path(request.arguments[1]))
    if sys.modules.keys() >= set(spec.preloaded_libraries):
        return
    if not (probe_id := os.fork()):  # the lookup fills caches that later jobs must not inherit
        with suppress(BaseException):
            request.apply_environment()
            os._exit(0 if is_cached(spec) else 1)
        os._exit(1)
    if os.waitpid(probe_id, 0)[1]:
        import_libraries(spec.preloaded_libraries)


def _run_request(request: _Request, descriptor: int) -> None:
    for stream, received in enumerate(request.streams):
        os.dup2(received, stream)
        os.close(received)
    if random_module := sys.modules.get("numpy.random"):
        random_module.seed()  # as in a new process
    request.apply_environment()
    os.write(descriptor, b".")
    exit_code = import_module("tastegraph.pipeline.supervisor").supervise_job(request.arguments, descriptor)
    with suppress(BrokenPipeError):
        os.write(descriptor, bytes([exit_code]))
