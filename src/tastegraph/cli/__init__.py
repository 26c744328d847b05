"""The `tastegraph` command."""

import click

from tastegraph.cli.cache import show_cache
from tastegraph.cli.init import init_study
from tastegraph.cli.recommend import recommend


@click.group()
@click.version_option(package_name="tastegraph")
def main() -> None:
    """Set up a study of restaurant recommendation, query a finished one, or manage its run cache."""


main.add_command(init_study)
main.add_command(recommend)
main.add_command(show_cache)
