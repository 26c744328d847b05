"""The `tastegraph recommend` command. Heavy imports are lazy, to reduce startup time."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tastegraph.errors import InputError, format_close_matches
from tastegraph.paths import RESULTS

if TYPE_CHECKING:
    from tastegraph.recommend.query.profiles import UserQuery
    from tastegraph.recommend.recommender import Recommender


def _require_single_value(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """Rejects an option repeated with different `values`; by default, click silently keeps the last."""
    if len(set(values)) > 1:
        raise click.BadParameter("this option may be set only once.")
    return values[0] if values else None


SINGLE_VALUE_OPTION: dict[str, Any] = {"multiple": True, "callback": _require_single_value}


@click.command()
@click.option("--like", "likes", multiple=True, metavar="NAME", help="A business or chain that you like.")
@click.option(
    "--dislike", "dislikes", multiple=True, metavar="NAME", help="A business or chain that you dislike."
)
@click.option("--user", "users", multiple=True, metavar="ID", help="A user id from the study's data.")
@click.option(
    "--ratings",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A new user's ratings: a CSV file with the columns name (or business_id) and stars.",
)
@click.option(
    "--query", metavar="WORDS", help="Only businesses whose reviews are about this.", **SINGLE_VALUE_OPTION
)
@click.option("--city", "cities", multiple=True, metavar="NAME", help="Only this city.")
@click.option("--cuisine", "cuisines", multiple=True, metavar="NAME", help="Only this cuisine or category.")
@click.option(
    "--near", metavar="PLACE", help="Only near this restaurant, city or LAT,LON.", **SINGLE_VALUE_OPTION
)
@click.option(
    "--within",
    type=float,
    metavar="KM",
    help="The radius around --near.  [default: 5]",
    **SINGLE_VALUE_OPTION,
)
@click.option("--max-price", metavar="LEVEL", help="From 1 ($) to 4 ($$$$).", **SINGLE_VALUE_OPTION)
@click.option("--top", type=click.IntRange(min=1), default=10, show_default=True, help="The list length.")
@click.option("--study", help="A study under results/, or its directory. Required if there are several.")
@click.option("--json", "use_json", is_flag=True, help="Print JSON, with business ids.")
def recommend(
    likes: Sequence[str],
    dislikes: Sequence[str],
    users: Sequence[str],
    files: Sequence[Path],
    query: str | None,
    top: int,
    study: str | None,
    use_json: bool,
    **filters: Any,
) -> None:
    """List the restaurants to try next.

    Repeat --like and --dislike for several businesses, --user and --ratings for a group, and --city and
    --cuisine to match any of the values. Without ratings, the list has the top-rated businesses that pass the
    filters. With --query, the order also depends on how many of a business's reviews mention its words.
    """
    from tastegraph.recommend.display import format_json, format_table, sanitize_text
    from tastegraph.recommend.query.filters import Filters
    from tastegraph.recommend.query.request import Request
    from tastegraph.recommend.storage.serialization import load_recommender

    try:
        path = find_recommender_path(study)
        saved_recommender = load_recommender(path)
        if warning := saved_recommender.get_staleness_warning(path.parent / "data"):
            click.echo(f"Warning: {warning}", err=True)
        user_queries = _build_user_queries(users, files, saved_recommender.recommender)
        response = saved_recommender.recommender.handle_request(
            Request(user_queries, likes, dislikes, Filters(**filters), top, query)
        )
    except InputError as error:
        raise click.ClickException("\n".join(map(sanitize_text, str(error).split("\n")))) from None
    for match in response.matches:
        click.echo(sanitize_text(f"{match.query} = {match.description}"), err=True)
    if use_json or response.rows:
        click.echo(format_json(response) if use_json else format_table(response))
    for note in response.notes:
        click.echo(note, err=True)


def find_recommender_path(study: str | None) -> Path:
    """Returns the path of the saved recommender of `study`: a study name, a directory or a file.

    If `study` is None, exactly one study in the results directory must have a recommender.
    """
    from tastegraph.recommend.storage.serialization import FILE_NAME, get_recommender_path

    available_studies = sorted(path.parent.name for path in RESULTS.glob(f"*/{FILE_NAME}"))
    if study is None and len(available_studies) > 1:
        raise InputError(
            f"Several studies have a recommender. Choose one with --study: {', '.join(available_studies)}."
        )
    for directory in (
        [RESULTS / study, Path(study).expanduser()]
        if study
        else [RESULTS / name for name in available_studies]
    ):
        if get_recommender_path(directory).is_file():
            return get_recommender_path(directory)
    if study and (config_path := RESULTS / study / "config.yaml").is_file():
        command = shlex.join(["snakemake", "recommender", "--configfile", str(config_path)])
        raise InputError(f"The study {study!r} has no recommender yet. Run `{command}` first.")
    if study and available_studies:
        hint = (
            format_close_matches(study, available_studies)
            or f" Studies with a recommender: {', '.join(available_studies)}."
        )
        raise InputError(f"There is no recommender for the study {study!r}.{hint}")
    raise InputError(
        f"There is no {RESULTS / (study or '<study>') / FILE_NAME} here. In the study's directory, run "
        "`snakemake recommender` first."
    )


def _build_user_queries(
    users: Sequence[str], files: Sequence[Path], recommender: Recommender
) -> list[UserQuery]:
    """Builds a query per distinct user id and file. A file's label is its stem, or its path if not unique."""
    from tastegraph.recommend.query.profiles import UserQuery

    user_queries = [UserQuery(user, user) for user in dict.fromkeys(users)]
    files = list(dict.fromkeys(files))
    stems = [path.stem for path in files]
    for path in files:
        from tastegraph.recommend.query.ratings_file import read_ratings_file

        implicit_stars = recommender.scale[1] if recommender.business_stars is None else None
        label = path.stem if stems.count(path.stem) == 1 else str(path)
        user_queries.append(UserQuery(label, ratings=read_ratings_file(path.expanduser(), implicit_stars)))
    return user_queries
