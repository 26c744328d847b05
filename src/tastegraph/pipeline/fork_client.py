"""Sends a job to the fork server. Every local job starts a new interpreter for this, so it imports little.

`json`, `pathlib` and `contextlib` would double the startup time.
"""

import marshal
import os
import signal
import socket
import sys

ADDRESS_VARIABLE = "TASTEGRAPH_FORK_SERVER"  # holds the path of the server's socket


def submit_job(arguments: list[str]) -> int | None:
    """Runs the job on the server and returns its exit code, or returns None if there is no server."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ.pop(ADDRESS_VARIABLE))
            socket.send_fds(connection, [b"."], [0, 1, 2])
            connection.sendall(marshal.dumps([arguments, dict(os.environ), os.getcwd()]))  # noqa: PTH109
            if not connection.recv(1):
                return None
        except KeyError, OSError:
            return None
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C also reaches the supervisor, which cleans up
        if exit_code := connection.recv(1):
            return exit_code[0]
    print("The process that supervised the job was killed.", file=sys.stderr)
    return 1
