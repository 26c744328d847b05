"""Suggested config overrides are an attribute of the error, independent of its message."""

from types import SimpleNamespace

import pytest
from graphs import DEFAULTS

from tastegraph.config.command_line import Command
from tastegraph.config.comparison import Comparison
from tastegraph.errors import InputError
from tastegraph.pipeline.job_spec import JobStatus, report_failure


def test_message_is_not_parsed_for_overrides():
    message = "Set `quotes: literal`."
    assert Command(["report"]).format_error(message, []) == message


def test_comparison_keeps_member_overrides():
    compare = {"studies": {"latest": {"split": {"kind": "temporal", "folds": 3}}}}
    with pytest.raises(InputError, match=r"^compare\.studies\.latest: split\.folds") as error:
        Comparison(DEFAULTS | {"compare": compare})
    assert error.value.overrides == [{"split.folds": "1"}]


def test_job_status_keeps_overrides_in_order(tmp_path):
    spec = SimpleNamespace(rule="read", project=tmp_path, status="status")
    overrides = [{"split.kind": "given", "columns.split": "usage"}, {"columns.split": "false"}]
    report_failure(spec, tmp_path / "log", "Ambiguous column.", overrides=overrides)
    status = JobStatus.from_file(tmp_path / "status")
    assert Command([]).format_error(status.error, status.overrides).splitlines() == [
        "Ambiguous column.",
        "Suggested commands:",
        "  snakemake --config 'split={kind: given}' 'columns={split: usage}'",
        "  snakemake --config 'columns={split: false}'",
    ]
