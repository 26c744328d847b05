"""A substitute for `python` that forks each command from a process that has imported the libraries.

The tests start Snakemake hundreds of times, and its imports and those of the fork server take longer than
their jobs. No module of the project is preloaded, so each command runs the source on its own PYTHONPATH. The
command is not a child of its caller and shares one hash seed with the others, so tests of signals, process
trees and hash seeds use `sys.executable`.
"""

import atexit
import json
import os
import socket
import sys
from functools import cache

SNAKEMAKE_MODULES = ["snakemake.cli", "snakemake.report.html_reporter", "smart_open", "jsonschema", "click"]
# A job's own command is short, and must be a child of Snakemake.
LAUNCHER = """#!/bin/sh
case "$1 $3" in
  "-m "* | "-c "* | "-P --serve") exec {python} -IS {script} submit {address} "$@" ;;
  *) exec {python} "$@" ;;
esac
"""


@cache
def get_preloaded_python():
    """Returns the path of the launcher, and starts its server, which exits with this process."""
    import shlex
    import shutil
    import subprocess
    import tempfile
    from pathlib import Path

    from tastegraph.pipeline.fork_server import MALLOC_SETTINGS
    from tastegraph.run_step import ONE_THREAD

    if sys.platform != "linux":  # elsewhere, system libraries do not survive a fork
        return sys.executable
    launcher = Path(tempfile.mkdtemp(), "python")
    atexit.register(shutil.rmtree, launcher.parent)
    paths = {"python": sys.executable, "script": __file__, "address": f"{launcher}.socket"}
    launcher.write_text(LAUNCHER.format(**{name: shlex.quote(path) for name, path in paths.items()}))
    launcher.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(paths["address"])
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, "serve", str(listener.fileno()), launcher],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | ONE_THREAD | MALLOC_SETTINGS,
        )
    atexit.register(server.communicate)
    return str(launcher)


def submit_command(address, *arguments):
    """Runs `python *arguments` on the server, and exits with its exit code."""
    descriptors = [
        0,
        1,
        2,
        *([int(arguments[arguments.index("--serve") + 1])] if "--serve" in arguments else []),
    ]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"."], descriptors)
        request = [descriptors, arguments, dict(os.environ), os.getcwd()]  # noqa: PTH109 (slow to import)
        connection.sendall(json.dumps(request).encode() + b"\n")
        sys.exit(connection.recv(1)[0])


def serve_commands(listener_descriptor, launcher):
    """Forks a monitor for each connection, until standard input reaches EOF."""
    import select
    import warnings
    from contextlib import suppress

    from tastegraph.pipeline.fork_server import LIBRARIES, import_libraries, select_libraries

    import_libraries([*select_libraries(LIBRARIES), *SNAKEMAKE_MODULES])
    for name in [name for name in sys.modules if "tastegraph" in name]:
        del sys.modules[name]
    warnings.filterwarnings("ignore", ".* is multi-threaded")  # Arrow's allocator has an idle thread
    listener = socket.socket(fileno=int(listener_descriptor))
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                monitor_command(connection, launcher)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def monitor_command(connection, launcher):
    """Runs the command of `connection` in a child process, and replies with its exit code."""
    import fcntl

    received = socket.recv_fds(connection, 1, 4)[1]
    with connection.makefile("rb") as file:
        descriptors, arguments, environment, working_directory = json.loads(file.readline())
    if child_id := os.fork():
        connection.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child_id, 0)[1]) % 256]))
        os._exit(0)
    connection.close()
    sources = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(descriptors) + 1) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for source, target in zip(sources, descriptors, strict=True):
        os.dup2(source, target)
        os.close(source)
    os.chdir(working_directory)
    reset_interpreter(environment)
    sys.executable = launcher
    run_arguments(*arguments)


def reset_interpreter(environment):
    """Repeats the steps of the interpreter's start-up that depend on `environment`."""
    import importlib
    import site
    import tempfile

    def get_python_path():
        return list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))

    del sys.path[: len(get_python_path())]
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = get_python_path()
    sys.dont_write_bytecode, tempfile.tempdir = bool(environment.get("PYTHONDONTWRITEBYTECODE")), None
    importlib.invalidate_caches()
    sys.modules.pop("sitecustomize", None)
    site.execsitecustomize()
    sys.modules["numpy.random"].seed()


def run_arguments(option, target, *arguments):
    """Runs `python option target *arguments`, where `option` is -m, -c or -P, and exits."""
    import runpy
    import types

    def exit_without_finalization():
        """Finalizing the modules would copy all the memory of the fork."""
        sys.stdout.flush(), sys.stderr.flush()
        os._exit(exit_code)

    exit_code = 1
    atexit.register(exit_without_finalization)
    sys.argv = [option if option == "-c" else target, *arguments]
    sys.path[:0] = {"-m": [os.getcwd()], "-c": [""], "-P": []}[option]  # noqa: PTH109
    try:
        if option == "-m":
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        elif option == "-c":
            sys.modules["__main__"] = types.ModuleType("__main__")
            exec(target, vars(sys.modules["__main__"]))
        else:
            runpy.run_path(target, run_name="__main__")
        sys.exit(0)
    except SystemExit as error:
        exit_code = 1 if isinstance(error.code, str) else error.code or 0
        raise


if __name__ == "__main__":
    {"serve": serve_commands, "submit": submit_command}[sys.argv[1]](*sys.argv[2:])
