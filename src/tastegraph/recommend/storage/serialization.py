"""Reads and writes `recommender.npz`: plain arrays, and a JSON manifest of the objects that contain them.

Loading uses no pickle, and instantiates only the classes in `schema`.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from scipy.sparse import csr_array

from tastegraph.errors import InputError
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.recommend.query.dataframes import build_request
from tastegraph.recommend.recommender import Recommender
from tastegraph.recommend.storage.schema import FORMAT_VERSION, SCHEMAS_BY_TAG, find_schema

FILE_NAME = "recommender.npz"
MANIFEST_MEMBER = "outline"  # the name of the JSON manifest in the archive
REFIT_HINT = "Refit it with `snakemake recommender -R recommender` and the study's settings."


class SavedRecommender(NamedTuple):
    """The content of `recommender.npz`."""

    recommender: Recommender
    source_checksums: dict[str, str]  # the name of each training data file -> its SHA-256

    def get_staleness_warning(self, data_directory: Path) -> str | None:
        """Returns a warning if a source file in `data_directory` has changed. Missing files are ignored."""
        recorded = self.source_checksums
        current = compute_checksums(path for name in recorded if (path := data_directory / name).is_file())
        if changed := [name for name, checksum in current.items() if checksum != recorded[name]]:
            return (
                f"This model is older than its study's data ({', '.join(changed)}). "
                "Run `snakemake recommender` with the study's settings to refit it."
            )
        return None


def compute_checksums(paths: Iterable[Path]) -> dict[str, str]:
    """Returns the SHA-256 of each file in `paths`, by file name."""
    return {path.name: compute_sha256(path) for path in paths}


def get_recommender_path(study: Path) -> Path:
    """Returns `study` if it is a file, and otherwise the path of `recommender.npz` in that directory."""
    return study if study.is_file() else study / FILE_NAME


def save_recommender(path: Path, saved_recommender: SavedRecommender) -> None:
    """Writes `saved` to `path`. Raises `InputError` if it contains an object whose class has no schema."""
    arrays: dict[str, Any] = {}
    array_names: dict[int, str] = {}  # by `id`, so that a shared array is stored once

    def encode_value(value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            name = array_names.setdefault(id(value), f"array{len(array_names)}")
            arrays[name] = value
            return {"array": name}
        if isinstance(value, csr_array):
            return {"sparse": [value.data, value.indices, value.indptr], "shape": list(map(int, value.shape))}
        if (schema := find_schema(value)) is None:
            raise InputError(f"{type(value).__name__} cannot be saved as a recommender.")
        return {"class": schema.stored, "state": schema.extract_state(value)}

    root = {"recommender": saved_recommender.recommender, "sources": saved_recommender.source_checksums}
    manifest = json.dumps(root, default=encode_value, sort_keys=True, separators=(",", ":"))
    metadata: dict[str, Any] = {
        "format": FORMAT_VERSION,
        MANIFEST_MEMBER: np.frombuffer(manifest.encode(), np.uint8),
        "shapes": _format_shapes(arrays),
    }
    with path.open("wb") as file:
        np.savez(file, **metadata, **arrays)


def load_recommender(path: Path) -> SavedRecommender:
    """Reads `path`. Raises `InputError` if it is unreadable, corrupt or in an unsupported format version."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            version = int(archive["format"])
            if 1 <= version <= FORMAT_VERSION:
                return _decode_archive(archive, version)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is corrupt, or is not a saved recommender. {REFIT_HINT}") from error
    hint = f"Upgrade tastegraph, or: {REFIT_HINT}" if version > FORMAT_VERSION else REFIT_HINT
    raise InputError(
        f"{path} is in format {version}, and this tastegraph reads 1 to {FORMAT_VERSION}. {hint}"
    )


def _decode_archive(archive: Mapping[str, np.ndarray], version: int) -> SavedRecommender:
    arrays = {name: archive[name] for name in archive if name.startswith("array")}
    if "shapes" in archive and archive["shapes"].item() != _format_shapes(arrays):
        raise ValueError("the arrays do not have their recorded shapes")
    manifest = archive[MANIFEST_MEMBER].tobytes()
    root = json.loads(manifest, object_hook=lambda node: _decode_node(node, arrays, version))
    if "shapes" not in archive:
        _validate_shapes(root["recommender"])
    return SavedRecommender(root["recommender"], root["sources"])


def _decode_node(node: dict[str, Any], arrays: Mapping[str, np.ndarray], version: int) -> Any:
    """Decodes one JSON object of the manifest, whose children are already decoded."""
    if "array" in node:
        return arrays[node["array"]]
    if "sparse" in node:
        matrix = csr_array(tuple(node["sparse"]), tuple(node["shape"]))
        matrix.check_format()
        return matrix
    if "class" in node:
        tag, state = node["class"], dict(node["state"])
        if version == 1:
            from tastegraph.recommend.storage.migration import migrate_format_1

            state = migrate_format_1(tag, state)
        _validate_state(tag, state)
        return SCHEMAS_BY_TAG[tag].restore_instance(state)
    return node


def _format_shapes(arrays: Mapping[str, np.ndarray]) -> bytes:
    return json.dumps({name: array.shape for name, array in arrays.items()}, sort_keys=True).encode()


def _validate_state(tag: str, state: Mapping[str, Any]) -> None:
    """Checks, by stored tag and key, an array of which the query in `_validate_shapes` reads only a part."""
    if tag == "Devotion" and len(state["usual"]) != state["members"].shape[1]:
        raise ValueError("the category priors do not match the categories")


def _validate_shapes(recommender: Recommender) -> None:
    """For a file without `shapes`: raises `ValueError` or `IndexError` if its array shapes are inconsistent.

    The schema does not declare the shapes of a ranker's arrays, so this queries the last user's list.
    """
    user_count, business_count = recommender.histories.shape
    columns = [*vars(recommender.catalog).values(), recommender.business_stars]
    lengths = {len(column) for column in columns if column is not None}
    if lengths != {business_count} or len(recommender.user_ids) != user_count:
        raise ValueError("the users and businesses do not match the histories")
    last_user = np.flatnonzero(np.diff(recommender.histories.indptr))[-1]
    user_id = recommender.user_ids[last_user].decode()
    replace(recommender).handle_request(build_request(user_id, 1))  # a copy, so that no cached lookup is kept
