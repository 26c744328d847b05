"""A lock between processes, for work that is safe but wasteful to do twice."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

POLL_INTERVAL_SECONDS = 0.02


@contextmanager
def hold_file_lock(path: Path, timeout_seconds: float) -> Iterator[None]:
    """Waits up to `timeout_seconds` for an exclusive lock on `path`, and holds it in the context.

    The context is entered without the lock after the timeout, or if the file cannot be created or locked.
    The lock belongs to the process: it does not exclude other threads, and a fork does not inherit it.
    """
    deadline = time.monotonic() + timeout_seconds
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context(path.open("ab"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(POLL_INTERVAL_SECONDS)
        yield
