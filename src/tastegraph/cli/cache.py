"""The `tastegraph cache` command."""

import re
from contextlib import ExitStack

import click

from tastegraph.errors import InputError
from tastegraph.paths import RESULTS, RUN_CACHE_DIRECTORY
from tastegraph.pipeline import cache_eviction
from tastegraph.pipeline.cache_eviction import CacheIndex, format_size
from tastegraph.pipeline.run_cache import RunCache

RUN_CACHE = RunCache(RUN_CACHE_DIRECTORY)
_UNIT_EXPONENTS = {"k": 1, "m": 2, "g": 3, "t": 4}


class CacheGroup(click.Group):
    """Reports an `InputError` or an `OSError` without a traceback."""

    def invoke(self, ctx: click.Context) -> None:
        """Runs the command or its subcommand."""
        try:
            super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group("cache", cls=CacheGroup, invoke_without_command=True)
@click.pass_context
def show_cache(context: click.Context) -> None:
    """Show the size of the run cache of the project in this directory."""
    if not (RESULTS.is_dir() or RESULTS.with_name("Snakefile").is_file()):
        raise InputError(f"there is no {RESULTS}/ or Snakefile here. Run this in your project's directory.")
    if context.invoked_subcommand is None:
        index = CacheIndex(RUN_CACHE)
        usage, unused, limit = index.usage, index.measure_unused(), cache_eviction.read_limit(RUN_CACHE)
        click.echo(f"directory  {RUN_CACHE.directory}")
        click.echo(f"size       {format_size(usage.byte_count)}; entries: {usage.entry_count:,}")
        click.echo(f"unused     {format_size(unused.byte_count)}; entries: {unused.entry_count:,}")
        click.echo(f"limit      {format_size(limit)}")


@show_cache.command("prune")
def prune_cache() -> None:
    """Remove the cache entries and parsed data that no study's current results use."""
    from tastegraph.pipeline.ownership import lock_directory

    with ExitStack() as locks:
        for lock_file in RESULTS.glob("*/.lock"):
            locks.enter_context(lock_directory(lock_file.parent))
        freed = CacheIndex(RUN_CACHE).remove_unused()
        parsed_bytes = cache_eviction.remove_unused_parsed_data()
    click.echo(
        f"Freed {format_size(freed.byte_count)} of the run cache (entries: {freed.entry_count:,}), "
        f"and {format_size(parsed_bytes)} of parsed data."
    )


@show_cache.command("limit")
@click.argument("size")
def set_limit(size: str) -> None:
    """Set the size limit, such as 500MB or 50GB, and evict the least recently used entries beyond it."""
    if not (match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])(i?)b?", size.strip().lower())):
        raise click.BadParameter(f"{size!r} is not a number with a unit, such as 50GB.", param_hint="SIZE")
    byte_count = round(float(match[1]) * (1024 if match[3] else 1000) ** _UNIT_EXPONENTS[match[2]])
    cache_eviction.write_limit(RUN_CACHE, byte_count)
    click.echo(cache_eviction.enforce_limit(RUN_CACHE) or f"The limit is {format_size(byte_count)}.")
