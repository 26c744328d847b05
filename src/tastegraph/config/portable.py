"""A study's config without local paths: each local file is referenced by its name under `inputs/`."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from tastegraph.config.commands import convert_command_paths
from tastegraph.config.study import Study
from tastegraph.paths import BUNDLE

INPUT_DIRECTORY = PurePosixPath("inputs")


class PortableConfig:
    """The resolved config of `study`, rewritten to run on another machine.

    Attributes:
        config: The rewritten config.
        required_files: The files and modules besides the data that `config` references.
    """

    def __init__(self, study: Study) -> None:
        self.required_files: set[str] = set()
        self._portable_paths: dict[Path, PurePosixPath] = {}
        self._input_files = {file for _, file in study.iter_input_files()}
        self.config: dict[str, Any] = study.resolved_config | {
            "accept_yelp_terms": False
        }  # each recipient must accept the terms separately
        if study.source.path:
            self.config["data"] = self._convert_path(self.config["data"])
        for key in ("cuisine_tree", "methods", "rankers", "sweeps"):
            self.config[key] = self._convert_value(self.config[key], key)
        self.config["ranking"] = ranking = dict(self.config["ranking"])
        for section in (self.config, ranking):
            section["metrics"] = self._convert_value(section["metrics"], "model")  # FILE.py:NAME, as a model

    def _convert_value(self, value: Any, key: str) -> Any:
        """Returns `value`, the value of `key`, with each local path replaced recursively."""
        if isinstance(value, dict):
            return {name: self._convert_value(value[name], name) for name in sorted(value, key=str)}
        if isinstance(value, list):
            return [self._convert_value(item, key) for item in value]
        if not isinstance(value, str) or not value or key == "description":
            return value
        if key == "command":
            return convert_command_paths(value, self._require_command_file)
        module, colon, class_name = value.rpartition(":")
        if key == "model" and colon:
            module = self._convert_path(module) if module.endswith(".py") else module
            self.required_files.add(module)
            return f"{module}:{class_name}"
        path = Path(os.path.expanduser(value))  # noqa: PTH111 (Path.expanduser raises on text such as "~a")
        if path in self._input_files:
            self.required_files.add(self._convert_path(value))
        elif len(path.parts) < 2 or not (path.is_absolute() or path.parts[0] == ".."):
            return value
        return self._convert_path(value)

    def _require_command_file(self, path_text: str) -> str:
        """Records a file that a command names. One inside the project keeps its path, for its imports."""
        if path_text.startswith(("/", "~", "..")):
            path_text = self._convert_path(path_text)
        self.required_files.add(path_text)
        return path_text

    def _convert_path(self, path_text: str) -> str:
        """Returns a unique path under `inputs/` for `path_text`. A bundled example keeps its path."""
        path = Path(path_text).expanduser()
        if str(path.parent) in ("examples", "envs") and (BUNDLE / path).exists():  # from `tastegraph init`
            return path_text
        resolved_path = path.resolve()
        if resolved_path not in self._portable_paths:
            name = resolved_path.name if path.name in ("", "..") else path.name
            duplicate_count = sum(
                portable_path.name == name for portable_path in self._portable_paths.values()
            )
            self._portable_paths[resolved_path] = (
                INPUT_DIRECTORY / str(duplicate_count + 1) / name
                if duplicate_count
                else INPUT_DIRECTORY / name
            )
        return str(self._portable_paths[resolved_path])
