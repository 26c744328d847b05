"""Detects arguments and YAML values that Snakemake would drop or alter, and formats suggested commands."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import Any

import yaml

from tastegraph.data.sources.urls import redact_url
from tastegraph.errors import InputError, Override

_CANONICAL_FLAGS = {
    "--config": "--config",
    "-C": "--config",
    "--configfile": "--configfile",
    "--configfiles": "--configfile",
}
_STRING_KEYS = ("data", "study", "protocol", "checksum", "cuisine_tree")


class Command:
    """The arguments of `snakemake`, with the values of `--config` and `--configfile` parsed separately."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.other_arguments: list[str] = []
        self.flag_values: dict[str, list[list[str]]] = {"--configfile": [], "--config": []}
        values = self.other_arguments
        for argument in arguments:
            flag, _, inline_value = argument.partition("=")
            if flag in _CANONICAL_FLAGS:
                self.flag_values[_CANONICAL_FLAGS[flag]].append(
                    values := [inline_value] if inline_value else []
                )
            else:
                values = self.other_arguments if argument.startswith("-") else values
                values.append(argument)

    def get_values(self, flag: str) -> list[str]:
        """Returns the arguments between `flag` and the next flag, or none if `flag` is not given."""
        arguments = dropwhile(lambda argument: argument != flag, self.other_arguments)
        return list(takewhile(lambda argument: not argument.startswith("-"), islice(arguments, 1, None)))

    def validate_flags(self) -> None:
        """Raises `InputError` if `--config` or `--configfile` occurs more than once."""
        for flag, groups in self.flag_values.items():
            if len(groups) > 1:
                raise InputError(
                    f"Snakemake ignores all but the last {flag}. Pass it once:\n  {self.format_command()}"
                )

    def format_error(self, message: str, overrides: Sequence[Override]) -> str:
        """Returns `message`, followed by this command with each of `overrides` applied."""
        alternatives = [[_format_config_pair(*item) for item in override.items()] for override in overrides]
        commands = [self.format_command(*pairs) for pairs in alternatives]
        heading = "Suggested command" if len(commands) == 1 else "Suggested commands"
        has_placeholder = any(re.search(r"\b[A-Z]{4,}\b", pair) for pairs in alternatives for pair in pairs)
        if has_placeholder or any(re.search(r"=URL\b", command) for command in commands):
            heading += ", with your own value for a word in capitals"
        return "\n  ".join([f"{message}\n{heading}:", *commands]) if commands else message

    def format_command(self, *extra_pairs: str) -> str:
        """Returns the shell command with the `KEY=VALUE` strings `extra_pairs` appended to `--config`.

        Each flag occurs once, since Snakemake merges the values of a single flag in order.
        """
        files, config = (
            [value for group in groups for value in group] for groups in self.flag_values.values()
        )
        replaced_prefixes = tuple(pair.partition("=")[0] + "=" for pair in extra_pairs if "={" not in pair)
        pairs = [*(pair for pair in config if not pair.startswith(replaced_prefixes)), *extra_pairs]
        config = [
            f"{key}={_redact_value(value)}" for key, _, value in (pair.partition("=") for pair in pairs)
        ]
        flags = [
            argument
            for flag, values in (("--configfile", files), ("--config", config))
            if values
            for argument in (flag, *values)
        ]
        return shlex.join(["snakemake", *self.other_arguments, *flags])


def _format_config_pair(path: str, value: str) -> str:
    top_key, *nested_keys = path.split(".")
    # A column name can contain characters that end a plain scalar in a YAML flow mapping.
    if nested_keys and not _is_flow_value(value):
        value = json.dumps(value, ensure_ascii=False)
    for key in reversed(nested_keys):
        value = f"{{{key}: {value}}}"
    return f"{top_key}={value}"


def _is_flow_value(text: str) -> bool:
    """Whether `text` is a YAML collection, a quoted scalar, or a plain scalar that parses to itself."""
    try:
        mapping = yaml.load(f"{{key: {text}}}", yaml.BaseLoader)
    except yaml.YAMLError:
        return False
    return mapping == {"key": text} or (len(mapping) == 1 and text[0] in "[{'\"")


def restore_string_values(
    config: dict[str, Any], files: Sequence[Path], pairs: Sequence[str]
) -> dict[str, Any]:
    """Restores the names that Snakemake parsed as numbers, such as `--config study=007`.

    Args:
        config: The merged config from Snakemake.
        files: The config files, which are validated with `check_yaml`.
        pairs: The `KEY=VALUE` arguments of `--config`.

    Returns:
        A copy of `config` with the original string for each key in `_STRING_KEYS`.
    """
    for file in files:
        check_yaml(Path(file).read_text(encoding="utf-8"), str(file))
    raw_pairs = [pair.partition("=")[::2] for pair in pairs]
    for key, text in raw_pairs:
        if text.startswith("{"):
            check_yaml(text, f"--config {key}", values_are_strings=True)
    return config | {
        key: text
        for key, text in raw_pairs
        if key in _STRING_KEYS and isinstance(config.get(key), int | float)
    }


def check_yaml(text: str, source: str, values_are_strings: bool = False) -> None:
    """Raises `InputError` for a duplicate key, or a name that YAML would alter by parsing it as a number.

    Args:
        text: The YAML document.
        source: The origin of `text`, for error messages.
        values_are_strings: Whether scalars stay strings, as in a nested `--config` value.
    """
    try:
        root = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None
    for mapping in _iter_mappings(root, set()):
        seen_keys = set()
        for key, value in ((key, value) for key, value in mapping.value if isinstance(key, yaml.ScalarNode)):
            location = f"{source}, line {key.start_mark.line + 1}"
            if key.value in seen_keys:
                raise InputError(
                    f"{location}: duplicate key {key.value}. Merge its values, or the first is dropped."
                )
            seen_keys.add(key.value)
            for scalar in [] if values_are_strings else [key, value] if key.value in _STRING_KEYS else [key]:
                if (
                    scalar.tag.endswith((":int", ":float"))
                    and str(number := yaml.safe_load(scalar.value)) != scalar.value
                ):
                    raise InputError(
                        f"{location}: YAML parses {scalar.value} as the number {number}. Quote it."
                    )


def _iter_mappings(node: Any, visited_ids: set[int]) -> Iterator[yaml.MappingNode]:
    if isinstance(node, yaml.CollectionNode) and id(node) not in visited_ids:
        visited_ids.add(id(node))
        if isinstance(node, yaml.MappingNode):
            yield node
        for child in node.value:
            yield from _iter_mappings(child[1] if isinstance(child, tuple) else child, visited_ids)


def _redact_value(value: str) -> str:
    return value if redact_url(value) == value else "URL"
