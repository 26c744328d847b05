"""Validates a command's placeholders, and replaces them with quoted paths. Planning imports this module."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Formatter

from tastegraph.errors import InputError, format_close_matches

PLACEHOLDERS = ("train", "test", "businesses", "params", "output")
_BRACE_HINT = "Write a literal brace twice, as in ${{HOME}}."


def list_placeholders(command: str) -> set[str]:
    """Returns the placeholders of `command`. Raises `InputError` for an unknown one, or without {output}."""
    names = {name for _, name in _iter_segments(command) if name}
    if "output" not in names:
        raise InputError("the command has no {output}, which is the file that it must write.")
    return names


def render_command(command: str, paths: Mapping[str, Path]) -> str:
    """Returns `command` with each placeholder replaced by its entry in `paths`, quoted for the shell."""
    rendered = ""
    for text, name in _iter_segments(command):
        rendered += text
        if name:
            path = str(paths[name])
            # Inside the command's own quotes, a path that needs quoting closes them and opens them again.
            open_quote = "" if shlex.quote(path) == path else _find_open_quote(rendered)
            rendered += f"{open_quote}{shlex.quote(path)}{open_quote}"
    return rendered


def split_words(command: str) -> list[str]:
    """Returns the unquoted words of `command`, and the value of each word of the form `name=value`."""
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # a comment or a here-document may have an unpaired quote
        words = command.split()
    words += [word.partition("=")[2] for word in words]
    return [
        word.replace("{{", "{").replace("}}", "}")
        for word in words
        if word and not any(f"{{{name}}}" in word for name in PLACEHOLDERS)
    ]


def _iter_segments(command: str) -> Iterator[tuple[str, str | None]]:
    """Yields each literal text of `command`, with the name of the placeholder that follows it, if any."""
    try:
        segments = list(Formatter().parse(command))
    except ValueError:
        raise InputError(f"the command has an unpaired brace. {_BRACE_HINT}") from None
    for text, name, format_spec, conversion in segments:
        if name is not None and (name not in PLACEHOLDERS or format_spec or conversion):
            field = (
                name + (f"!{conversion}" if conversion else "") + (f":{format_spec}" if format_spec else "")
            )
            available = ", ".join(f"{{{placeholder}}}" for placeholder in PLACEHOLDERS)
            raise InputError(
                f"the command has the unknown placeholder {{{field}}}."
                f"{format_close_matches(name, PLACEHOLDERS)} Available: {available}. {_BRACE_HINT}"
            )
        yield text, name


def _find_open_quote(prefix: str) -> str:
    """Returns the quote character that is open at the end of the shell text `prefix`, or ""."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            shlex.split(prefix + quote, comments=True)
            return quote
    return ""
