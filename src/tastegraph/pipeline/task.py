"""The argument of a step's `run`, and JSON file helpers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class JobContext:
    """One job's name, thread count, and the named params, inputs and outputs of its rule."""

    name: str
    params: dict[str, Any]  # JSON values, so a path is a string
    inputs: dict[str, Any]  # each a Path or a list of Paths
    outputs: dict[str, Any]  # like `inputs`, but temporary paths that are renamed after the step returns
    threads: int = 1

    def get_input_paths(self, name: str) -> dict[str, Path]:
        """Returns the paths of the list input `name`, keyed by file stem."""
        return {path.stem: path for path in self.inputs[name]}

    def read_json_inputs(self, name: str) -> dict[str, Any]:
        """Returns the parsed JSON files of the list input `name`, keyed by file stem."""
        return {stem: read_json(path) for stem, path in self.get_input_paths(name).items()}


def read_json(path: Path) -> Any:
    """Returns the parsed content of the JSON file `path`."""
    return json.loads(path.read_bytes())


def write_json(path: Path, content: Any) -> None:
    """Writes `content` to `path` as UTF-8 JSON with sorted keys."""
    path.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n", encoding="utf-8")
