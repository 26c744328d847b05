"""Selects the data files of a directory or an archive by their names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePath

from tastegraph.data.readers.options import PART_ALIASES, SPLIT_PARTS, TEST, TRAIN, VALIDATION, GivenSplit
from tastegraph.errors import InputError

REVIEWS, BUSINESSES = "reviews", "businesses"  # a file's role is one of these, or a part of a given split
COMPRESSION_EXTENSIONS = {".gz", ".bz2", ".xz"}
JSON_EXTENSIONS = {".json", ".jsonl", ".ndjson"}
_UNAMBIGUOUS_TABLE_EXTENSIONS = JSON_EXTENSIONS | {".csv", ".tsv", ".tab", ".parquet", ".pq"}
TABLE_EXTENSIONS = _UNAMBIGUOUS_TABLE_EXTENSIONS | {".txt", ".dat", ".data", ".inter", ".item", ".rating"}
ARCHIVE_EXTENSIONS = {".zip", ".tar", ".tgz"}
MAX_DIRECTORY_DEPTH = 3

_REVIEW_TOKENS = {"review", "reviews", "rating", "ratings"}
_BUSINESS_TOKENS = {"business", "businesses", "restaurant", "restaurants", "item", "items", "movies"}
_AUXILIARY_TOKENS = {"attributes", "hours", "checkin", "tip", "photo", "photos", "readme", "license"}
_EXTENSION_ROLES = {".inter": REVIEWS, ".item": BUSINESSES}  # RecBole's
_NAME_ROLES = {"u.data": REVIEWS, "u.item": None, "item_list.txt": None}  # MovieLens 100K's and LightGCN's
_PART_EXTENSIONS = {f".{word}": part for word, part in PART_ALIASES.items()} | {".base": TRAIN}
_PART_TOKENS = PART_ALIASES | {
    word + end: part for word, part in PART_ALIASES.items() for end in ("set", "data")
}
_SHARD_PATTERN = re.compile(r"part[-.](?:[mr]-)?(\d+)(?:[-._].*)?")  # Spark, Hadoop and Dask output

# Maps each selected file name to its role, or to None for an archive whose members are yet to be selected.
FileRoles = dict[str, str | None]


def find_source_files(path: Path, split: GivenSplit | None = None) -> dict[Path, str | None]:
    """Returns the role of each file on disk that reading `path` with the given `split` opens."""
    return FileSelector(split).find_files(path)


@dataclass
class FileSelector:
    """Assigns roles to files, for the given `split` if any, and records the data files that it skips."""

    split: GivenSplit | None = None
    unread_names: set[str] = field(default_factory=set)  # data files that were listed but not selected

    def find_files(self, path: Path) -> dict[Path, str | None]:
        """Returns the role of each file to read under `path`, from the shallowest level that has ratings."""
        if not path.exists():
            raise InputError(
                f"data: there is no file or directory {str(path)!r}. Specify demo, yelp, a URL "
                "or an existing path."
            )
        if not path.is_dir():
            return {path: None}
        levels = _list_files_by_depth(path)
        if self.split is not None:  # split files are often in a subdirectory next to the full dataset
            levels = chain(
                filter(lambda names: self._select_split_files(names, str(path)), _list_files_by_depth(path)),
                levels,
            )
        for names in levels:
            roles = self.select_files(names, str(path))
            if any(
                role in (None, TEST) or infer_role(get_table_name(name)) == REVIEWS
                for name, role in roles.items()
            ):
                break
        self.validate_roles(set(roles.values()), str(path), names)
        return {path / name: role for name, role in roles.items()}

    def record_unread_files(self, directory: Path, read_files: Iterable[Path]) -> None:
        """Adds the data files of `directory` that are not in `read_files` to `unread_names`.

        This covers every level, whereas `find_files` stops at the shallowest one with ratings.
        """
        *_, names = _list_files_by_depth(directory)
        read_names = {file.relative_to(directory).as_posix() for file in read_files}
        self.unread_names |= {
            get_table_name(name) for name in names if name not in read_names and _is_data_file(name)
        }

    def select_files(self, file_names: Iterable[str], location: str) -> FileRoles:
        """Returns the roles of the `file_names` to read. `location` names their container in errors.

        Selection is by table, so the shards of one table are all selected or all skipped.
        """
        table_names = {name: get_table_name(name) for name in _filter_candidates(file_names)}
        names = sorted(set(table_names.values()))
        roles = self._select_split_files(names, location)
        if not roles and not self._configured_split_files:
            roles = _select_review_file(names, location)
        if not roles or not any(role in SPLIT_PARTS or infer_role(name) for name, role in roles.items()):
            roles = _select_archives(names, location) or roles
        business_files = [name for name in names if infer_role(name) == BUSINESSES and name not in roles]
        if len(business_files) > 1:
            raise build_multiple_files_error(location, BUSINESSES, business_files)
        roles |= dict.fromkeys(business_files, BUSINESSES)
        self.unread_names |= set(filter(_is_data_file, names))
        self.unread_names -= roles.keys()
        return {name: roles[table] for table in roles for name in table_names if table_names[name] == table}

    def validate_roles(self, roles: set[str | None], location: str, names: Iterable[str] = ()) -> None:
        """Raises `InputError` unless `roles` includes every required role, or None for an unopened archive.

        The message names the container `location` and lists its file `names`.
        """
        if None in roles:
            return
        file_names_hint = f" It has {joined_names}." if (joined_names := join_names(names)) else ""
        if self._configured_split_files.keys() - roles:
            expected = " and ".join(
                f"`split.{part}: {name}`" for part, name in self._configured_split_files.items()
            )
            raise InputError(
                f"{location} contains no training and test files that match {expected}.{file_names_hint}"
            )
        if self.split is not None and not roles & {REVIEWS, TEST}:
            raise InputError(
                f"{location} contains no training and test files, such as train.csv and "
                f"test.csv.{file_names_hint} "
                "Set `split.train` and `split.test` to their names."
            )
        if not roles & {REVIEWS, TEST}:
            raise InputError(
                f"{location} contains no JSON, CSV, TSV or Parquet file with 'review' or 'rating' "
                f"in its name.{file_names_hint}"
            )

    @property
    def _configured_split_files(self) -> dict[str, str]:
        return {part: PurePath(name).as_posix() for part, name in (self.split or {}).items() if name}

    def _select_split_files(self, names: list[str], location: str) -> FileRoles:
        """Returns the part of each file of a given split, or {} without both a training and a test file."""
        configured = {
            part: [name]
            if name in names
            else [candidate for candidate in names if candidate.endswith(f"/{name}")]
            for part, name in self._configured_split_files.items()
        }
        remaining = [name for name in names if not any(name in matches for matches in configured.values())]
        files_by_part = {
            part: [name for name in remaining if infer_split_part(name) == part] for part in SPLIT_PARTS
        }
        if TRAIN in configured:  # a validation file could belong to a different training file
            files_by_part[VALIDATION] = []
        files_by_part |= configured
        if not (files_by_part[TRAIN] and files_by_part[TEST] and all(configured.values())):
            return {}
        if self.split is None:
            if any(infer_role(name) == REVIEWS and not infer_split_part(name) for name in names):
                return {}
            raise InputError(
                f"{location} contains training and test files: "
                f"{join_names(files_by_part[TRAIN] + files_by_part[TEST])}. "
                "Set `split.kind: given` to use that split, or set `data` to one file to create a new split.",
                overrides=[{"split.kind": "given"}],
            )
        roles: FileRoles = {}
        for part, candidates in files_by_part.items():
            if len(candidates) > 1:
                raise InputError(
                    f"{location} contains more than one {part} file: {join_names(candidates)}. "
                    f"Set `split.{part}` to the name of one of them."
                )
            if candidates and roles.setdefault(candidates[0], part) != part:
                raise InputError(f"split: {candidates[0]} cannot be both {roles[candidates[0]]} and {part}.")
        return roles


def _list_files_by_depth(directory: Path) -> Iterator[list[str]]:
    """Yields the relative file names of `directory` down to depth 1, 2, ..., `MAX_DIRECTORY_DEPTH`."""
    names: list[str] = []
    for depth in range(1, MAX_DIRECTORY_DEPTH + 1):
        pattern = "/".join("*" * depth)
        # A directory of shards is one table, so it belongs to this level.
        shards = (
            file for file in directory.glob(f"{pattern}/part*") if get_shard_index(file.name) is not None
        )
        level = chain(directory.glob(pattern), shards)
        names += [file.relative_to(directory).as_posix() for file in level if file.is_file()]
        yield _filter_candidates(names)


def _filter_candidates(names: Iterable[str]) -> list[str]:
    visible = {name for name in names if not is_hidden(name)}
    return sorted(name for name in visible if not (name.endswith(".gz") and name[:-3] in visible))


def _select_review_file(names: list[str], location: str) -> FileRoles:
    """Selects the file whose name indicates reviews, or else the only unclassified table."""
    unclassified = list(filter(_is_unclassified_table, names))
    matches = [name for name in names if infer_role(name) == REVIEWS]
    if not matches:
        return dict.fromkeys(unclassified if len(unclassified) == 1 else [], REVIEWS)
    # A match in a subdirectory may be a copy, so unclassified tables above it are candidates too.
    matches += [name for name in unclassified if name.count("/") < matches[0].count("/")]
    if len(matches) > 1:
        raise build_multiple_files_error(location, REVIEWS, matches)
    return {matches[0]: REVIEWS}


def _select_archives(names: list[str], location: str) -> FileRoles:
    archives = [name for name in names if get_extension(name) in ARCHIVE_EXTENSIONS]
    if len(archives) > 1:  # for example, reviews and photos, or one archive per table
        archives = [name for name in archives if not tokenize_name(get_stem(name)) & _AUXILIARY_TOKENS]
        archives = [name for name in archives if infer_role(f"{get_stem(name)}.csv")] or archives
    if len(archives) > 2 or len({infer_role(f"{get_stem(name)}.csv") for name in archives}) < len(archives):
        raise InputError(
            f"{location} contains several archives: {join_names(archives)}. Set `data` to one of them."
        )
    return dict.fromkeys(archives)


def infer_role(name: str) -> str | None:
    """Returns `REVIEWS` or `BUSINESSES` if the file `name` indicates either, or else None."""
    tokens = tokenize_name(get_stem(name))
    if get_extension(name) not in TABLE_EXTENSIONS or is_hidden(name) or tokens & _AUXILIARY_TOKENS:
        return None
    role = REVIEWS if tokens & _REVIEW_TOKENS else BUSINESSES if tokens & _BUSINESS_TOKENS else None
    return _NAME_ROLES.get(PurePath(name).name, _EXTENSION_ROLES.get(get_extension(name), role))


def infer_split_part(name: str) -> str | None:
    """Returns the part of a given split that the file `name` indicates, or None."""
    tokens = tokenize_name(get_stem(name))
    if (
        get_extension(name) not in TABLE_EXTENSIONS
        or infer_role(name) == BUSINESSES
        or tokens & _AUXILIARY_TOKENS
    ):
        return _PART_EXTENSIONS.get(get_extension(name))
    parts = {_PART_TOKENS[token] for token in tokens & _PART_TOKENS.keys()}
    return parts.pop() if len(parts) == 1 else None


def get_shard_index(name: str) -> int | None:
    """Returns the number in a shard's file name, such as part-00001.csv, or None for any other file."""
    match = _SHARD_PATTERN.fullmatch(PurePath(name).name)
    is_table = get_extension(name) in {*TABLE_EXTENSIONS, ""}
    return int(match[1]) if match and is_table and not (infer_role(name) or infer_split_part(name)) else None


def get_table_name(name: str) -> str:
    """Returns `name`, or for a shard a name that is common to all shards of its directory.

    That is the directory name with a table extension, so that it determines the role as a file name does.
    """
    if get_shard_index(name) is None:
        return name
    directory = PurePath(name).parent.as_posix() if PurePath(name).parent.name else "part-*"
    return (
        directory
        if get_extension(directory) in TABLE_EXTENSIONS
        else directory + (get_extension(name) or ".csv")
    )


def is_auxiliary_table(name: str) -> bool:
    """Returns whether the file `name` indicates a table of neither reviews nor businesses."""
    tokens = tokenize_name(get_stem(name)) - {"yelp", "academic", "dataset"}
    is_listed = _NAME_ROLES.get(PurePath(name).name, REVIEWS) is None
    return is_listed or bool(tokens & _AUXILIARY_TOKENS) or tokens in ({"user"}, {"users"})


def _is_data_file(name: str) -> bool:
    name = get_table_name(name)
    is_document = tokenize_name(get_stem(name)) & {"readme", "license"}
    return (
        get_extension(name) in TABLE_EXTENSIONS | ARCHIVE_EXTENSIONS or bool(infer_split_part(name))
    ) and not is_document


def _is_unclassified_table(name: str) -> bool:
    return (
        get_extension(name) in _UNAMBIGUOUS_TABLE_EXTENSIONS
        and not infer_role(name)
        and not is_auxiliary_table(name)
    )


def get_stem(name: str) -> str:
    """Returns the last component of the path `name`, without table, archive and compression extensions."""
    path = PurePath(name)
    while path.suffix.lower() in COMPRESSION_EXTENSIONS | TABLE_EXTENSIONS | ARCHIVE_EXTENSIONS:
        path = PurePath(path.stem)
    return path.name


def get_extension(name: str) -> str:
    """Returns the lowercase extension of `name`, ignoring a final compression extension."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in COMPRESSION_EXTENSIONS else path.suffix


def tokenize_name(name: str) -> set[str]:
    """Splits `name` into lowercase words at non-letters and camel case boundaries."""
    return {token.lower() for token in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def is_hidden(name: str) -> bool:
    """Returns whether the path `name` is a hidden or temporary file of macOS, an editor or a spreadsheet."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in PurePath(name).parts)


def is_web_page(prefix: bytes) -> bool:
    """Returns whether `prefix`, the first bytes of a file, starts an HTML document."""
    return prefix.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html", b"<head"))


def build_multiple_files_error(location: str, role: str, names: Iterable[str]) -> InputError:
    """Returns the error for a `location` in which several file `names` match one `role`."""
    return InputError(
        f"{location} contains more than one file that could be the {role}: {join_names(names)}. "
        "Put one review file and one business file in a separate directory, and set `data` to it."
    )


def join_names(names: Iterable[str]) -> str:
    """Joins the first 8 sorted `names` with commas, and appends the count of the remainder."""
    names = sorted(names)
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
