"""Imports a class or a function that the config names as `FILE.py:NAME` or `MODULE:NAME`."""

import inspect
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from tastegraph.config.building import import_class
from tastegraph.errors import InputError
from tastegraph.paths import PACKAGE


class UserReference(NamedTuple):
    """The location of a user's class or function."""

    module: str
    attribute: str
    directory: str  # is appended to the import path
    file: Path | None  # None for `MODULE:NAME`


def parse_reference(text: str) -> UserReference:
    """Parses `text`, which is `FILE.py:NAME` or `MODULE:NAME`."""
    module, _, attribute = text.rpartition(":")
    if not module.endswith(".py"):
        return UserReference(module, attribute, ".", None)
    file = Path(module).expanduser()
    return UserReference(file.stem, attribute, str(file.parent), file)


def import_reference(text: str, key: str, placeholder: str) -> Any:
    """Returns the object that `text` names, or raises `InputError`.

    Args:
        text: `FILE.py:NAME` or `MODULE:NAME`.
        key: The dotted config key, for error messages.
        placeholder: "CLASS" or "FUNCTION", for error messages.
    """
    module, attribute, directory, file = parse_reference(text)
    if file is not None and not file.is_file():
        raise InputError(f"{key}: the file {file} does not exist.")
    try:
        imported = import_class(f"{module}:{attribute}", directory)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_user_code = not frame.filename.startswith(("<", str(PACKAGE)))
        location = f" ({frame.filename}, line {frame.lineno})" if is_user_code else ""
        is_relative_import = file is not None and "relative import" in str(error)
        hint = f" Name a module of a package as PACKAGE.MODULE:{placeholder}." if is_relative_import else ""
        raise InputError(
            f"{key}: cannot load {text}: {type(error).__name__}: {error}{location}.{hint}"
        ) from None
    if file is not None and not file.samefile(inspect.getfile(__import__(module))):
        raise InputError(f"{key}: another module is also named {module}. Rename {file}.")
    return imported
