"""The `tastegraph init` command."""

import shlex
from pathlib import Path

import click

from tastegraph.paths import BUNDLE, PACKAGE

STUDY_FILES = (
    "Snakefile",
    "config.yaml",
    ".python-version",
    "envs/*.yaml",
    "profiles/*/config.yaml",
    "workflow/studies/*.yaml",
    "examples/*.*",
)


@click.command("init")
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def init_study(directory: Path) -> None:
    """Write a study to DIRECTORY, ready for `snakemake --cores 8`. No file is ever overwritten."""
    directory = directory.expanduser()
    sources = [path for pattern in STUDY_FILES for path in sorted(BUNDLE.glob(pattern))]
    contents = {directory / path.relative_to(BUNDLE): path.read_bytes() for path in sources}
    contents[directory / "examples/cuisine_tree.csv"] = (
        PACKAGE / "data/business/cuisine_tree.csv"
    ).read_bytes()
    contents[directory / ".gitignore"] = b"/results/\n/report/\n.snakemake/\n__pycache__/\n"
    for path, content in contents.items():
        if path.exists() or path.is_symlink():
            click.echo(f"kept  {path} (already exists)")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise click.ClickException(f"cannot write {path}: {error.strerror}.") from error
        click.echo(f"wrote {path}")
    click.echo(f"\nNext: cd {shlex.quote(str(directory))} && snakemake --cores 8")
