"""The validated entries under `methods` and `rankers`, in the form that the rules need."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from keyword import iskeyword
from pathlib import Path
from threading import Thread
from typing import Any

from tastegraph.config.inheritance import expand_entries, unset_parent_defaults
from tastegraph.config.labels import LABEL_KEYS, drop_inherited_labels, extract_labels
from tastegraph.config.messages import UNSET_HINT, build_unknown_name_error
from tastegraph.config.schema import Config
from tastegraph.config_format import IMPORT_KEYS, is_null
from tastegraph.data.sources.urls import has_password
from tastegraph.errors import InputError
from tastegraph.hashing.code import CODE_HASHER
from tastegraph.hashing.digests import compute_digest, get_stat_signature
from tastegraph.hashing.disk_cache import DISK_CACHE
from tastegraph.nested import iter_leaves
from tastegraph.paths import PACKAGE
from tastegraph.registry import MODEL_KEYS, REGISTRIES

RESOLVER_MODULE = "tastegraph.config.resolver"


@dataclass(frozen=True)
class EstimatorConfig:
    """A resolved entry: its spec, and the requirements of the job that fits it."""

    spec: dict[str, Any] | None = None  # the input of `building.instantiate_spec`
    modules: list[str] = field(default_factory=list)
    model_keys: list[str] = field(default_factory=list)  # of the built-in classes in `spec`, at any depth
    module_directories: list[str] = field(default_factory=list)  # of the user's modules
    files: list[str] = field(default_factory=list)  # the values of hyperparameters of type Path
    required_tables: list[str] = field(default_factory=list)
    serial_classes: list[str] = field(default_factory=list)  # those in `spec` that are not thread-safe
    sweeps: list[str] = field(default_factory=list)  # the sweeps that supply its grid values
    is_tuned: bool = False  # whether it or a nested estimator is tuned
    estimated_seconds: float = 0.0  # per fold and million ratings
    skip_reason: str | None = None
    imported_file: Path | None = None  # another tool's output, which replaces `spec`
    resolved_config: dict[str, Any] = field(default_factory=dict, compare=False)  # with defaults
    labels: dict[str, str] = field(default_factory=dict, compare=False)  # description and family

    @property
    def paths(self) -> list[Path]:
        """`files` as paths."""
        return list(map(Path, self.files))


def get_raw_sections(config: Config) -> dict[str, dict[str, Any]]:
    """Returns the `sections` of a `Resolver`: the raw entries of `config`, without null entries."""
    return {
        section: expand_entries(
            section,
            {
                name: drop_inherited_labels(section, name, entry)
                for name, entry in sorted(entries.items())
                if entry is not None
            },
        )
        for section, entries in (("methods", config.methods), ("rankers", config.rankers))
    }


def resolve_entries(config: Config) -> dict[str, dict[str, EstimatorConfig]]:
    """Returns the entries of `config` by section ("methods", "rankers") and name, without null entries.

    Resolving imports the models, which is slow, so a built-in entry is cached until it, an entry that it
    references, or their code changes. An entry with a user's class is never cached, since its defaults may
    come from a file or the environment.
    """
    sections = get_raw_sections(config)
    context, sweeps = config.estimator_context, config.sweeps.value_lists

    def hash_sources(resolved: dict[str, Any]) -> str | None:
        """Returns a digest of the dependencies and code of a built-in entry, or None for any other entry."""
        # For a user's class too, since hashing rejects a module name that two directories provide.
        code_hash = CODE_HASHER.hash_modules([RESOLVER_MODULE, *resolved["modules"]])
        if not all(module.startswith(f"{PACKAGE.name}.") for module in resolved["modules"]):
            return None
        dependencies = [sections[section].get(name) for section, name in resolved["dependencies"]]
        # The code hash excludes docstrings, but the class docstring may be the entry's description.
        signature = get_stat_signature(Path(resolved["class_file"]))
        return compute_digest([dependencies, code_hash.digest, signature])

    def resolve_uncached(section: str, name: str) -> dict[str, Any]:
        from tastegraph.config.resolver import Resolver

        with _daemonize_threads():
            resolved = Resolver(sections, context, sweeps).resolve_entry(section, name)
        CODE_HASHER.add_directories(resolved["module_directories"])
        return {"entry": resolved, "digest": hash_sources(resolved)}

    def resolve_entry(section: str, name: str) -> EstimatorConfig:
        if not (name.isidentifier() and name.isascii()) or iskeyword(name):
            raise InputError(
                f"{section}.{name}: a name must consist of letters, digits and _, and start with a letter."
            )
        if any(
            has_password(value) for value in iter_leaves(sections[section][name]) if isinstance(value, str)
        ):
            raise InputError(
                f"{section}.{name} has a URL with a password, which would be saved with the "
                "results. Read the "
                "URL from an environment variable in the model."
            )
        if imported_entry := _resolve_imported_entry(section, name, sections[section][name]):
            return imported_entry
        cache_record = DISK_CACHE.get_or_compute(
            ["entry", Path.cwd(), PACKAGE, section, name, sections[section][name], context, sweeps],
            partial(resolve_uncached, section, name),
            lambda cached: cached["digest"] and cached["digest"] == hash_sources(cached["entry"]),
        )
        return EstimatorConfig(
            **{
                field_name: value
                for field_name, value in cache_record["entry"].items()
                if field_name not in ("dependencies", "class_file")
            }
        )

    return {
        section: _detach_variants({name: resolve_entry(section, name) for name in raw_entries})
        for section, raw_entries in sections.items()
    }


def _detach_variants(entries: dict[str, EstimatorConfig]) -> dict[str, EstimatorConfig]:
    """Returns `entries` with resolved configs that give the same variants when they are loaded again."""
    return {
        name: replace(
            entry, resolved_config=unset_parent_defaults(entry.resolved_config, parent.resolved_config)
        )
        if (parent := entries.get(entry.resolved_config.get("extends", "")))
        else entry
        for name, entry in entries.items()
    }


def select_entries(
    entries: dict[str, EstimatorConfig], names: list[str] | None, key: str, noun: str
) -> dict[str, EstimatorConfig]:
    """Returns the subset of `entries` that a `run` key selects, in the order of `entries`.

    Args:
        entries: The resolved entries of one section, by name.
        names: The names to select. None selects all.
        key: The config key that supplied `names`, for error messages.
        noun: "method" or "ranker", for error messages.
    """
    for name in names or []:
        if name not in entries:
            raise build_unknown_name_error(key, noun, name, entries)
    return {name: entry for name, entry in entries.items() if names is None or name in names}


def flatten_spec(spec: dict[str, Any] | None) -> dict[str, Any]:
    """Returns the model key and hyperparameters of `spec` as config keys, for comparison with a paper's."""
    if spec is None:
        return {"model": "a file of predictions"}
    if any(spec["class"] == registry.tuner for registry in REGISTRIES.values()):
        tuned_params = {name: "tuned" for grid in spec["settings"]["grid"] for name in grid}
        return flatten_spec(spec["settings"]["model"]) | tuned_params
    # A user's class has no key, so it is named after its module.
    flat_spec = {"model": MODEL_KEYS.get(spec["class"]) or spec["class"].partition(":")[0].rpartition(".")[2]}
    for name, value in spec["settings"].items():
        flat_spec[name] = flatten_spec(value) if isinstance(value, dict) and "class" in value else value
    return flat_spec


def _resolve_imported_entry(section: str, name: str, entry: dict[str, Any]) -> EstimatorConfig | None:
    entry, key = {key: value for key, value in entry.items() if not is_null(value)}, IMPORT_KEYS[section]
    if key not in entry:
        return None
    if extra_keys := sorted(entry.keys() - {key, "extends", *LABEL_KEYS}):
        raise InputError(
            f"{section}.{name}: `{key}` cannot be combined with {', '.join(extra_keys)}. {UNSET_HINT}"
        )
    labels = {"description": f"Another tool's {key}, read from a file."} | extract_labels(entry)
    return EstimatorConfig(
        imported_file=Path(str(entry[key])).expanduser(), resolved_config=entry, labels=labels
    )


@contextmanager
def _daemonize_threads() -> Iterator[None]:
    """Makes new threads daemons, so that one from a user's module cannot keep Snakemake from exiting."""
    start_thread = Thread.start

    def start_daemon(thread: Thread) -> None:
        thread.daemon = True
        start_thread(thread)

    Thread.start = start_daemon  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Thread.start = start_thread  # type: ignore[method-assign]
