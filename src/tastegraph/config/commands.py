"""The config side of entries with `command`: their model key, conda files and portable form."""

import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tastegraph.config.messages import UNSET_HINT
from tastegraph.config_format import is_null
from tastegraph.errors import InputError
from tastegraph.external.references import iter_param_values
from tastegraph.external.template import split_words

COMMAND_MODEL_KEY = "command"


def add_command_model(entry: dict[str, Any], key: str) -> dict[str, Any]:
    """Returns `entry`, with the model that runs its `command` if it has one. `key` is its config key."""
    model = None if is_null(entry.get("model")) else str(entry["model"])
    if is_null(entry.get("command")) or ":" in (model or ""):  # a user's class may have this hyperparameter
        return entry
    if model not in (None, COMMAND_MODEL_KEY):
        raise InputError(
            f"{key}: `command` cannot be combined with `model: {model}`. Give the entry a new name, or unset "
            f"the other model's keys. {UNSET_HINT}"
        )
    return entry | {"model": COMMAND_MODEL_KEY}


def list_conda_files(entry: Any) -> list[Path]:
    """Returns the environment files of the commands in the `EstimatorConfig` `entry`, at any depth."""
    if COMMAND_MODEL_KEY not in entry.model_keys:
        return []
    files = [
        Path(name) for name in dict.fromkeys(iter_param_values(entry.spec, "conda")) if name in entry.files
    ]
    for file in files:
        if not file.is_file():  # the entry may have been validated by an earlier run
            raise InputError(f"The conda environment file {file} does not exist.")
    return files


def convert_command_paths(command: str, convert_path: Callable[[str], str]) -> str:
    """Returns `command` with `convert_path` applied to each of its words that names a file."""
    replacements: dict[str, str] = {}
    for word in split_words(command):
        if _is_file(word) and (converted := convert_path(word)) != word:
            spellings = (word, f"'{word}'", f'"{word}"', word.replace(" ", "\\ "))
            replacements |= dict.fromkeys(spellings, shlex.quote(converted))
    return _replace_words(command, replacements) if replacements else command


def _replace_words(command: str, replacements: Mapping[str, str]) -> str:
    pattern = rf"(?<![^\s=<>;|&(])({'|'.join(map(re.escape, replacements))})(?![^\s<>;|&)])"
    return re.sub(pattern, lambda match: replacements[match[0]], command)


def _is_file(word: str) -> bool:
    try:
        return Path(word).expanduser().is_file()
    except OSError, RuntimeError, ValueError:  # the word is not a valid path
        return False
