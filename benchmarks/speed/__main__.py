"""Prints the tables of docs/performance.md. Run it on an idle machine.

    python benchmarks/speed DATA --peers DIRECTORY [--only peers --only walks ...]

DATA is a Yelp directory or `demo`, and for `--only lists` a given split.
DIRECTORY is created by benchmarks/peers/setup.sh.
"""

import os

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "LK", "RAYON")}

from pathlib import Path
from tempfile import TemporaryDirectory

import baselines
import click
import end_to_end
import interfaces
import lists
import scaling
import walks
from harness import BenchmarkContext

SECTIONS = {
    "peers": baselines.iter_rows,
    "walks": walks.iter_rows,
    "workflow": end_to_end.iter_rows,
    "growth": scaling.iter_rows,
}
OPTIONAL_SECTIONS = {"lists": lists.iter_rows, "interfaces": interfaces.iter_rows}


@click.command(help=__doc__.partition("\n")[0])
@click.argument("data")
@click.option("--peers", type=click.Path(exists=True, path_type=Path), help="The peers' environment.")
@click.option("--only", multiple=True, type=click.Choice(list(SECTIONS | OPTIONAL_SECTIONS)))
def main(data: str, peers: Path | None, only: tuple[str, ...]) -> None:
    with TemporaryDirectory() as scratch_directory:
        context = BenchmarkContext(
            data if data == "demo" else str(Path(data).expanduser().resolve()), peers, Path(scratch_directory)
        )
        for name in only or SECTIONS:
            for index, cells in enumerate((SECTIONS | OPTIONAL_SECTIONS)[name](context)):
                click.echo(("" if index else "\n") + f"| {' | '.join(cells)} |")
                if not index:
                    click.echo("|" + "---|" * len(cells))


main()
