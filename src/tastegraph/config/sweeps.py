"""Plans the sweeps of a study: resolves each grid, and divides it into batches, which are jobs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from tastegraph.config.building import instantiate_spec
from tastegraph.config.entries import EstimatorConfig, get_raw_sections, select_entries
from tastegraph.config.schema import Config, RankingOptions
from tastegraph.config.sweep_schema import parse_definition, parse_grid
from tastegraph.config_format import is_null
from tastegraph.errors import InputError
from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS, BuiltInSweep
from tastegraph.evaluation.sweep_grids import Label, ResolvedGrid
from tastegraph.hashing.code import CODE_HASHER
from tastegraph.hashing.digests import compute_digest
from tastegraph.hashing.disk_cache import DISK_CACHE
from tastegraph.paths import PACKAGE
from tastegraph.registry import REGISTRIES

RESOLVER_MODULE = "tastegraph.config.sweep_resolver"
SHARED_FIT_COST = 1.5  # of all values of a predict-time hyperparameter, relative to one value


class SweepBatch(NamedTuple):
    """The part of a sweep's grid that one job evaluates."""

    values: dict[str, list[Any]]
    labels: dict[str, list[Label]]
    spec: dict[str, Any]  # independent of the entry's own values of the swept hyperparameters
    estimated_seconds: float  # per fold and million ratings


@dataclass(frozen=True)
class Sweep:
    """One or two hyperparameters of an entry, and the values at which it is scored.

    Attributes:
        name: The name in the target `sweep_<name>` and in the output files.
        section: "methods" or "rankers".
        entry_name: The swept entry of `section`.
        entry: That entry, with the requirements of the grid's values added.
        grid: The validated grid.
        has_validation: Whether each point is also scored on the validation set.
        built_in: The definition of a built-in sweep; None for one that the config defines.
    """

    name: str
    section: str
    entry_name: str
    entry: EstimatorConfig
    grid: ResolvedGrid
    has_validation: bool
    built_in: BuiltInSweep | None = None

    @property
    def estimated_seconds(self) -> float:
        """The estimated CPU seconds per fold and million ratings."""
        return sum(batch.estimated_seconds for batch in self.batches.values())

    @property
    def description(self) -> dict[str, Any]:
        """The metadata that the table, the figure and the report need."""
        return {
            "name": self.name,
            "section": self.section,
            "entry": self.entry_name,
            "labels": self.grid["labels"],
            "batches": list(self.batches),
            "disabled_at_zero": self.grid["disabled_at_zero"],
            "has_validation": self.has_validation,
        }

    @cached_property
    def batches(self) -> dict[str, SweepBatch]:
        """The batches by name. A value's batch does not depend on the other values.

        Points that share computation stay together: the values of a predict-time hyperparameter share a fit,
        and a grid of two hyperparameters with batch widths shares each clustering along a row or a column.
        """
        labels, widths = self.grid["labels"], self.grid["batch_widths"]
        fit_params = [name for name in labels if name not in self.grid["predict_time_params"]]
        split_params = [name for name in fit_params if name not in widths or len(fit_params) == 1]
        if not split_params:
            return {f"{self.name}_all": self._build_batch(self.grid["values"], labels)}
        name, indices_by_suffix = split_params[0], defaultdict(list)
        for index, label in enumerate(labels[name]):
            indices_by_suffix[_get_batch_suffix(label, widths.get(name))].append(index)
        return {
            f"{self.name}_{suffix}": self._build_batch(
                *(
                    grid | {name: [grid[name][index] for index in indices]}
                    for grid in (self.grid["values"], labels)
                )
            )
            for suffix, indices in indices_by_suffix.items()
        }

    def _build_batch(self, values: dict[str, list[Any]], labels: dict[str, list[Label]]) -> SweepBatch:
        fit_count = prod(
            SHARED_FIT_COST if name in self.grid["predict_time_params"] else len(values[name])
            for name in values
        )
        seconds = self.entry.estimated_seconds * fit_count * (2 if self.has_validation else 1)
        first_point = {name: specs[0] for name, specs in values.items()}
        return SweepBatch(values, labels, _override_params(self.entry.spec or {}, first_point), seconds)


def plan_sweeps(config: Config, entries: Mapping[str, dict[str, EstimatorConfig]]) -> dict[str, Sweep]:
    """Returns the enabled sweeps of `config` by name. `entries` has the resolved entries by section.

    A built-in sweep is omitted if its list is empty or its method is not in the config.
    """
    sweeps = {}
    for name, built_in in BUILT_IN_SWEEPS.items():
        values = config.sweeps.value_lists[built_in.config_key]
        if values and built_in.method in entries["methods"]:
            sweeps[name] = _plan_built_in_sweep(config, name, entries["methods"][built_in.method], values)
    for name, raw_definition in sorted((config.sweeps.model_extra or {}).items()):
        if is_null(raw_definition) or raw_definition == []:
            continue
        definition, key = parse_definition(name, raw_definition), f"sweeps.{name}"
        noun, entry_name = (
            ("method", definition.method) if definition.method else ("ranker", definition.ranker)
        )
        section, entry_name = f"{noun}s", str(entry_name)
        entry = select_entries(entries[section], [entry_name], f"{key}.{noun}", noun)[entry_name]
        entry, grid = _resolve_grid(config, section, entry, definition.grid, f"{key}.grid")
        sweeps[name] = Sweep(name, section, entry_name, entry, grid, definition.validation)
    for sweep in sweeps.values():
        if duplicates := sweep.batches.keys() & sweeps.keys():
            raise InputError(
                f"sweeps.{min(duplicates)}: a job of the sweep {sweep.name} has this name. Choose another."
            )
    return sweeps


def find_reusable_batches(sweeps: Mapping[str, Sweep], entry: EstimatorConfig) -> dict[str, str]:
    """Returns the hyperparameter of each batch whose validation losses the tuned method `entry` can reuse."""
    search_params = entry.spec["settings"] if entry.spec and entry.sweeps else {}
    if "grid" not in search_params or search_params.get("validation_folds", 1) != 1:
        return {}
    return {
        name: hyperparameter
        for sweep in sweeps.values()
        if sweep.built_in and sweep.built_in.config_key in entry.sweeps
        for name, batch in sweep.batches.items()
        for hyperparameter, values in batch.values.items()
        if batch.spec == _override_params(search_params["model"], {hyperparameter: values[0]})
    }


def get_validation_options(config: Config) -> dict[str, Any]:
    """Returns the `validation` of a `SweepScorer`, which gives the validation sets that tuning uses."""
    return {"seed": config.seed, "temporal": config.split.temporal}


def get_ranking_options(config: Config) -> RankingOptions:
    """Returns the ranking evaluator's arguments for a sweep, which scores lists at `ranking.top` only."""
    return config.ranking_options | {"length": config.ranking.top}


def _plan_built_in_sweep(config: Config, name: str, entry: EstimatorConfig, values: list[int]) -> Sweep:
    built_in = BUILT_IN_SWEEPS[name]
    # The fixed overrides are validated as hyperparameters with one value.
    raw_grid = {key: [value] for key, value in built_in.param_overrides.items()}
    try:
        entry, grid = _resolve_grid(
            config,
            "methods",
            entry,
            raw_grid | {built_in.hyperparameter: values},
            f"sweeps.{built_in.config_key}",
        )
    except InputError as error:
        raise InputError(
            f"{error} This sweep varies `{built_in.hyperparameter}` of methods.{built_in.method}. "
            "Rename that method, or set the sweep to []."
        ) from None
    hyperparameter = built_in.hyperparameter
    grid = grid | {
        "values": {hyperparameter: grid["values"][hyperparameter]},
        "labels": {hyperparameter: grid["labels"][hyperparameter]},
    }
    entry = replace(entry, spec=_override_params(entry.spec or {}, built_in.param_overrides))
    return Sweep(name, "methods", built_in.method, entry, grid, True, built_in)


def _resolve_grid(
    config: Config, section: str, entry: EstimatorConfig, raw_grid: Any, key: str
) -> tuple[EstimatorConfig, ResolvedGrid]:
    """Returns `entry` with the requirements of `raw_grid` added, and the validated grid.

    As with entries, the result is cached only if all its classes are built in.
    """
    if entry.spec is None:
        raise InputError(f"{key}: the entry is an imported file, so it has no hyperparameters.")
    if entry.skip_reason:
        raise InputError(f"{key}: the entry cannot run, because {entry.skip_reason}.")
    grid = parse_grid(raw_grid, section, key)
    resolver_arguments = (get_raw_sections(config), config.estimator_context, config.sweeps.value_lists)

    def hash_code(resolved: ResolvedGrid) -> str | None:
        modules = [RESOLVER_MODULE, *entry.modules, *resolved["requirements"]["modules"]]
        is_built_in = all(module.startswith(f"{PACKAGE.name}.") for module in modules)
        return CODE_HASHER.hash_modules(modules).digest if is_built_in else None

    def resolve_uncached() -> dict[str, Any]:
        from tastegraph.config.resolver import Resolver
        from tastegraph.config.sweep_resolver import resolve_grid

        resolved = resolve_grid(Resolver(*resolver_arguments), instantiate_spec(entry.spec), grid, key)
        CODE_HASHER.add_directories(resolved["requirements"]["module_directories"])
        return {"grid": resolved, "digest": hash_code(resolved)}

    resolved = DISK_CACHE.get_or_compute(
        ["sweep", Path.cwd(), PACKAGE, entry.spec, grid, resolver_arguments],
        resolve_uncached,
        lambda cached: cached["digest"] and cached["digest"] == hash_code(cached["grid"]),
    )["grid"]
    requirements: dict[str, Any] = {
        name: sorted({*getattr(entry, name), *items}) for name, items in resolved["requirements"].items()
    }
    return replace(entry, **requirements), resolved


def _override_params(spec: dict[str, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `spec` with `params` replaced; for a search, those of the estimator that it tunes."""
    if any(spec["class"] == registry.tuner for registry in REGISTRIES.values()):
        params = {"model": _override_params(spec["settings"]["model"], params)}
    return spec | {"settings": {**spec["settings"], **params}}


def _get_batch_suffix(label: Any, width: int | None) -> str:
    """Returns the end of the range of `width` that contains `label`, or else an identifier of `label`."""
    if width:
        return f"to_{max(1, -(-label // width)) * width}"
    return f"at_{label if str(label).isdecimal() and isinstance(label, int) else compute_digest(label)[:8]}"
