"""The logger plugin that `snakemake --logger tastegraph` selects.

Snakemake finds it by the name of this package, and imports it for every workflow. So it imports tastegraph
only once it is selected.
"""

from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase

# The output settings that ask for Snakemake's own messages.
DETAIL_SETTINGS = ("dryrun", "printshellcmds", "verbose", "debug_dag", "show_failed_logs")


class LogHandler(LogHandlerBase):
    """Passes Snakemake's log records to `reporter`, which is None if Snakemake prints them itself."""

    writes_to_file = has_formatter = needs_rulegraph = False
    has_filter = True  # `--quiet` must not hide the records that count the jobs

    def __post_init__(self) -> None:
        from tastegraph.pipeline.terminal.reporter import ProgressReporter

        settings = self.common_settings
        is_detailed = any(getattr(settings, name) for name in DETAIL_SETTINGS)
        quiet_levels = {level.name.lower() for level in settings.quiet or ()}
        self.reporter = (
            None if is_detailed else ProgressReporter(quiet_levels, has_color=not settings.nocolor)
        )

    @property
    def writes_to_stream(self) -> bool:
        """Whether this handler replaces Snakemake's own."""
        return self.reporter is not None

    def emit(self, record: LogRecord) -> None:
        """Reports `record`. An exception would end the thread that delivers the records."""
        try:
            if self.reporter:
                self.reporter.handle_record(record, self.format)
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        """Restores the terminal, also after an exception that skipped the workflow's hooks."""
        if self.reporter:
            self.reporter.stop_progress()
        super().close()
