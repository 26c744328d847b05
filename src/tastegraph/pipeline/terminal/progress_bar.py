"""Draws the progress bar below the output of Snakemake and its jobs."""

import codecs
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

REFRESH_SECONDS = 0.2
DRAIN_TIMEOUT_SECONDS = 1  # for a process that outlives its job and keeps writing
MAX_WIDTH = 100
MAX_PARTIAL_LINE_LENGTH = 10_000


class TerminalBar:
    """Shows the bar on standard error, which must be a terminal, from construction until `close`.

    Meanwhile the standard streams of this process, and so of its jobs, lead to a pseudoterminal. Its complete
    lines are printed above the bar, and its incomplete line, such as a download's own bar, below.

    Args:
        get_state: Returns the finished fraction, the status text and the labels of the running jobs.
        has_color: Whether to use colors.
    """

    def __init__(self, get_state: Callable[[], tuple[float, str, list[str]]], has_color: bool) -> None:
        self._get_state, self._partial_line, self._is_closing = get_state, "", Event()
        self._reader, writer = os.openpty()
        tty.setraw(writer)
        termios.tcsetwinsize(writer, termios.tcgetwinsize(2))
        sys.stdout.flush()
        self._saved_streams = {stream: os.dup(stream) for stream in (1, 2) if os.isatty(stream)}
        self._terminal = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace")
        self._console = Console(file=self._terminal, no_color=None if has_color else True)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()
        self._console.show_cursor()  # nothing could show it again after SIGKILL or Ctrl-Z
        for stream in self._saved_streams:
            os.dup2(writer, stream)
        os.close(writer)
        self._thread = Thread(target=self._relay_output, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Prints the remaining output, erases the bar and restores the standard streams."""
        sys.stdout.flush()
        for stream, saved in self._saved_streams.items():
            os.dup2(saved, stream)
            os.close(saved)
        self._is_closing.set()
        self._thread.join()
        os.close(self._reader)
        with suppress(OSError), self._terminal:
            self._print_lines("\n" * bool(self._partial_line))
            self._live.stop()

    def _relay_output(self) -> None:
        decoder = codecs.getincrementaldecoder(sys.stderr.encoding)(errors="replace")
        refresh_time, deadline = 0.0, float("inf")
        while (now := time.monotonic()) < deadline:
            if is_closing := self._is_closing.is_set():
                deadline = min(deadline, now + DRAIN_TIMEOUT_SECONDS)
            chunk = b""
            if select.select([self._reader], [], [], REFRESH_SECONDS)[0]:
                with suppress(OSError):  # Linux reports EOF as EIO
                    chunk = os.read(self._reader, 1 << 16)
                if not chunk:
                    return
            elif is_closing:
                return
            with suppress(OSError):  # the terminal is gone, and jobs must not block on their output
                if now >= refresh_time:
                    refresh_time = now + REFRESH_SECONDS
                    self._draw_bar()
                self._print_lines(decoder.decode(chunk))

    def _print_lines(self, text: str) -> None:
        *lines, partial_line = (self._partial_line + text).split("\n")
        if len(partial_line) > MAX_PARTIAL_LINE_LENGTH and "\r" not in partial_line:
            lines, partial_line = [*lines, partial_line], ""
        self._partial_line = partial_line[max(partial_line.rstrip("\r").rfind("\r"), 0) :]
        if lines:
            self._console.print(Text("\n").join(map(_parse_line, lines)), soft_wrap=True)

    def _draw_bar(self) -> None:
        columns, rows = os.get_terminal_size(self._terminal.fileno())
        self._console.size = (columns or 80, rows or 24)
        width = min(self._console.width - 3, MAX_WIDTH)  # the echo of Ctrl-C must not wrap
        fraction, status, labels = self._get_state()
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(1, fraction, width=max(width - len(status) - 1, 1)), Text(status, no_wrap=True)
        )
        lines = [Text(f"Running: {', '.join(labels)}" if labels else "", style="dim")]
        lines += [_parse_line(self._partial_line)] if self._partial_line.strip() else []
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        self._live.update(Group(bar, *lines), refresh=True)


def _parse_line(line: str) -> Text:
    """Returns what a terminal would show last of `line`, with its colors. Nothing in it is markup."""
    return Text.from_ansi(line.rstrip("\r").rpartition("\r")[2])
