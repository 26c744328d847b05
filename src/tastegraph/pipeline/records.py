"""Writes the files that say what an output directory holds: its config, its data source and its owner."""

import json
from functools import cache
from pathlib import Path

import yaml

from tastegraph.config.study import Study
from tastegraph.config_format import dump_config
from tastegraph.files import read_json_object, write_atomically
from tastegraph.hashing.digests import compute_digest
from tastegraph.pipeline.jobs import Job, JobRegistry
from tastegraph.pipeline.manifest import read_manifests
from tastegraph.pipeline.outputs import back_up_file
from tastegraph.pipeline.ownership import CONFIG_FILE, OWNER_FILE, SOURCE_FILE, Owner

_OUTDATED_HEADING = "# Made with other settings, code or data than these, and so out of date:\n"


class DirectoryRecords:
    """The records of `directory`. `study` is None for the directory of a comparison, which has no config."""

    def __init__(self, directory: Path, study: Study | None, owner: Owner, registry: JobRegistry) -> None:
        self.directory, self.study, self.owner, self.registry = directory, study, owner, registry
        self._results: dict[str, bool] = {}  # whether each existing result is up to date
        self._config_text = dump_config(study.resolved_config) if study else ""
        self._initial_texts = {name: self._read_text(name) for name in (SOURCE_FILE, CONFIG_FILE, OWNER_FILE)}

    def write_records(self) -> list[Path]:
        """Records this run. Returns the backup of config.yaml if that had been edited."""
        record, backups = self.owner._asdict(), []
        self._results = self._check_results()
        if self.study:
            old_text, new_text = self._read_text(CONFIG_FILE), self._format_config()
            # Comments in the config that the run was given are the user's, and stay.
            is_given = (self.directory / CONFIG_FILE).absolute() in self.registry.workflow.config_files
            keeps_comments = is_given and _OUTDATED_HEADING not in f"{old_text}{new_text}"
            written_digest = read_json_object(self.directory / OWNER_FILE).get("config_digest")
            if not (keeps_comments and yaml.safe_load(old_text or "") == yaml.safe_load(new_text)):
                if old_text not in (None, new_text) and compute_digest(old_text) != written_digest:
                    backups.append(back_up_file(self.directory / CONFIG_FILE, self.directory))
                self._write_text(CONFIG_FILE, new_text)
            record["config_digest"] = compute_digest(new_text)
            self._write_text(
                SOURCE_FILE, f"{self.study.source.location}\n{self.study.source.content_digest}\n"
            )
        self._write_text(OWNER_FILE, json.dumps(record) + "\n")
        return backups

    def restore_records(self) -> None:
        """Writes the earlier run's records back, for when the results are all still that run's."""
        for name, text in self._initial_texts.items():
            if text is not None:
                self._write_text(name, text)

    def is_current(self, file: Path) -> bool:
        """Returns whether the result `file` existed and was up to date at the last `write_records`."""
        return self._results.get(str(file), False)

    def _format_config(self) -> str:
        """Returns the resolved config, under a list of the results that came from anything else."""
        outdated = "".join(f"#   {file}\n" for file, is_current in self._results.items() if not is_current)
        return (outdated and _OUTDATED_HEADING + outdated) + self._config_text

    def _check_results(self) -> dict[str, bool]:
        files = set(self.registry.list_outputs(self.directory))
        files.update(
            file for manifest in read_manifests(self.directory).values() for file in manifest.outputs
        )
        jobs = {file: self.registry.find_producer(file) for file in sorted(files) if Path(file).exists()}

        @cache
        def is_outdated(job: Job | None) -> bool:
            """A job whose outputs were deleted says nothing about the results that were made from them."""
            if job is None or any(map(is_outdated, job.upstream.values())):
                return True
            return any(Path(file).exists() for file in job.output_files) and not job.is_current()

        return {file: not is_outdated(job) for file, job in jobs.items()}

    def _read_text(self, name: str) -> str | None:
        file = self.directory / name
        return file.read_text(encoding="utf-8", errors="replace") if file.exists() else None

    def _write_text(self, name: str, text: str) -> None:
        if self._read_text(name) != text:
            write_atomically(self.directory / name, text)
