"""Multiple studies in one run: the members that the `compare` key defines."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import yaml

from tastegraph.config.command_line import check_yaml
from tastegraph.config.schema import Config, check_config
from tastegraph.config.study import Study, StudyProtocol, get_study_name
from tastegraph.errors import InputError
from tastegraph.paths import RESULTS

MAX_MEMBERS = 200


class MemberDescription(TypedDict):
    """The metadata of a member, as the comparison step receives it."""

    label: str
    seed: int
    name: str
    protocol: StudyProtocol
    top: int


class Member(NamedTuple):
    """One study of a comparison, with one seed."""

    label: str  # the key under `compare.studies`
    study: Study

    @property
    def description(self) -> MemberDescription:
        """The metadata that the comparison's tables need."""
        config = self.study.config
        return {
            "label": self.label,
            "seed": config.seed,
            "name": self.study.name,
            "protocol": self.study.protocol,
            "top": config.ranking.top,
        }


class Comparison:
    """The members and output paths of the comparison that `raw_config` defines."""

    def __init__(self, raw_config: Mapping[str, Any]) -> None:
        config = check_config(raw_config)
        self.name = get_study_name(config, config.protocol or "comparison")
        self.folder, self.report_path = RESULTS / self.name, Path("report", f"{self.name}.html")
        self.targets = [str(self.report_path)]
        studies = {
            label: member_spec
            for label, member_spec in config.compare.studies.items()
            if member_spec is not None
        }
        studies = studies or {"default": {}}
        if len(studies) * max(len(config.compare.seeds), 1) > MAX_MEMBERS:
            raise InputError(f"compare: the study count times the seed count exceeds {MAX_MEMBERS}.")
        if (self.folder / "source.txt").exists():
            raise InputError(
                f"{self.folder} contains a standalone study. Set `study` to another name for the comparison."
            )
        base_config = {key: value for key, value in raw_config.items() if key != "compare"}
        self.members: list[Member] = []
        for label, member_spec in studies.items():
            try:
                self._add_members(
                    label,
                    merge_configs(base_config, _load_overrides(member_spec, config)),
                    config.compare.seeds,
                )
            except InputError as error:
                raise InputError(f"compare.studies.{label}: {error}", overrides=error.overrides) from None

    @property
    def studies(self) -> list[Study]:
        """The study of each member."""
        return [member.study for member in self.members]

    @property
    def studies_by_prefix(self) -> dict[str, Study]:
        """The study of each member, by the unique prefix of its rule names."""
        studies: dict[str, Study] = {}
        for index, (label, study) in enumerate(self.members):
            prefix = re.sub(r"\W", "_", f"{label}_seed{study.config.seed}_")
            if not prefix.isidentifier() or prefix in studies:
                prefix = f"study{index}_{prefix}"
            studies[prefix] = study
        return studies

    def select_studies(self, rule_names: Collection[str]) -> dict[str, Study]:
        """Returns the items of `studies_by_prefix` that define `rule_names` or parse their data.

        It returns all items if `rule_names` is empty, or has a rule that belongs to no member.
        """
        studies = self.studies_by_prefix
        if not rule_names or not all(name.startswith(tuple(studies)) for name in rule_names):
            return studies
        required = {studies[prefix] for prefix in studies for name in rule_names if name.startswith(prefix)}
        required |= {find_data_owner(self.studies, study) for study in required}
        return {prefix: study for prefix, study in studies.items() if study in required}

    def _add_members(self, label: str, config: dict[str, Any], seeds: list[int]) -> None:
        for seed in seeds or [check_config(config).seed]:
            member_config = config | {"seed": seed, "study": f"{self.name}-{label}-seed{seed}"}
            self.members.append(Member(label, Study(member_config)))


def build_study_or_comparison(raw_config: Mapping[str, Any]) -> Study | Comparison:
    """Returns a `Comparison` if `raw_config` has seeds or studies under `compare`, else a `Study`."""
    compare = check_config(raw_config).compare
    is_comparison = compare.seeds or any(member_spec is not None for member_spec in compare.studies.values())
    return Comparison(raw_config) if is_comparison else Study(raw_config)


def find_data_owner(studies: list[Study], study: Study) -> Study:
    """Returns the first of `studies` with the data of `study`. It has the rules that parse that data."""
    return next(other for other in studies if other.source.directory == study.source.directory)


def merge_configs(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merges `overrides` into a copy of `base` as `--configfile` does: recursively for mappings only."""
    return {**base} | {
        key: merge_configs(base[key], value)
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        else value
        for key, value in overrides.items()
    }


def _load_overrides(member_spec: Mapping[str, Any] | str, config: Config) -> Mapping[str, Any]:
    """Returns the validated overrides of `member_spec`, which is a mapping or the path of a study file."""
    overrides = member_spec
    if isinstance(member_spec, str):
        file = Path(member_spec).expanduser()
        if not file.is_file():
            raise InputError(f"the study file {member_spec} does not exist.")
        check_yaml(text := file.read_text(encoding="utf-8"), member_spec)
        overrides = yaml.safe_load(text) or {}
    if not isinstance(overrides, Mapping):
        raise InputError(f"{member_spec} must contain a mapping.")
    if check_config({"compare": overrides.get("compare", {})}).compare != Config().compare:
        raise InputError("a member cannot be a comparison itself.")
    if "seed" in overrides and config.compare.seeds and not isinstance(member_spec, str):
        raise InputError("`seed` would be ignored, because compare.seeds sets the seeds of every member.")
    return overrides
