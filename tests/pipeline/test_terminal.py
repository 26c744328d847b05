"""The progress estimate, the reporter, the bar, the summary and the failure text, without Snakemake."""

import json
import logging
import os
import re
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from snakemake.settings.types import OutputSettings

from snakemake_logger_plugin_tastegraph import DETAIL_SETTINGS, LogHandler
from tastegraph.pipeline.terminal.failures import JobFailure, format_failures
from tastegraph.pipeline.terminal.progress import JobProgress, RunningJob, format_duration
from tastegraph.pipeline.terminal.reporter import PlannedJob, ProgressReporter
from tastegraph.pipeline.terminal.summary import summarize_comparison, summarize_study

BAR_SCRIPT = r"""
import os, time
from tastegraph.pipeline.terminal.progress_bar import TerminalBar

bar = TerminalBar(lambda: (0.5, "1/2 jobs", ["[red]first", "x" * 100]), has_color=False)
os.system(r"printf '[bold]one'; sleep 0.3; printf ' line[/bold]\n10%%\r20%%\n' >&2; printf unterminated")
bar.close()
print("after")
"""


def test_time_left_scales_costs_and_ignores_restored_jobs():
    progress = JobProgress()
    progress.pending_costs, progress.total_count = {"0": 50, "1": 1, "2": 1, "3": 1, "long": 20, "last": 5}, 6
    for job_id in range(4):
        assert progress.format_status(0) == f"{job_id}/6 jobs"
        progress.start_job(job_id, RunningJob("job", str(job_id), 0))
        progress.finish_job(job_id, 2, is_restored=job_id == 0)
    progress.start_job(4, RunningJob("job", "long", 10))
    assert progress.format_status(20) == "4/6 jobs, about 40 s left"
    assert progress.estimate_remaining_seconds(110) == 50 + 10  # the running job is overdue
    assert list(map(format_duration, [59.6, 600, 7500])) == ["60 s", "10 min", "2 h 5 min"]


@pytest.mark.parametrize("setting", DETAIL_SETTINGS)
def test_detail_settings_leave_output_to_snakemake(setting):
    assert LogHandler(OutputSettings(), None).writes_to_stream
    assert not LogHandler(OutputSettings(**{setting: True}), None).writes_to_stream


@pytest.mark.parametrize(
    ("quiet_levels", "expected"),
    [
        ([], ["Unknown notice", "[1/2] fit (fold=0): restored", "mine failed. See mine.log", "TIMEOUT"]),
        (["progress", "rules"], ["Unknown notice", "mine failed. See mine.log", "TIMEOUT"]),
        (["all"], ["mine failed. See mine.log", "TIMEOUT"]),
    ],
)
def test_reporter_prints_jobs_and_unknown_messages(tmp_path, capfd, quiet_levels, expected):
    (status_file := tmp_path / "status").write_text('{"is_restored": true}')
    reporter = ProgressReporter(quiet_levels, has_color=False)
    reporter.start_progress({"fit.log": PlannedJob(1, status_file)})
    for fields in [
        {"event": "run_info", "stats": {"total": 2}},
        {"msg": "Select jobs to execute..."},
        {"msg": "Unknown notice"},
        {"event": "job_info", "jobid": 1, "rule_name": "fit", "wildcards": {"fold": 0}, "log": ["fit.log"]},
        {"event": "job_info", "jobid": 2, "rule_name": "mine", "wildcards": {}, "log": ["mine.log"]},
        {"event": "job_finished", "job_id": 1},
        {"event": "job_error", "jobid": 2, "log": ["mine.log"], "rule_msg": "TIMEOUT"},
    ]:
        record = logging.makeLogRecord({"levelno": logging.INFO, **fields})
        reporter.handle_record(record, logging.LogRecord.getMessage)
    assert capfd.readouterr().err.splitlines() == expected


def test_bar_keeps_child_output_whole_and_fits_the_terminal():
    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 40))
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen([sys.executable, "-c", BAR_SCRIPT], stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        output = b""
        with suppress(OSError):  # Linux reports EOF as EIO
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    screen, row = [""] * 24, 0
    for token in re.findall(r"\x1b\[[\d;?]*\w|[^\r]", output.decode()):
        row += {"\n": 1, "\x1b[1A": -1}.get(token, 0)
        if token == "\x1b[2K":
            screen[row] = ""
        elif token.isprintable():
            screen[row] += token
            assert len(screen[row]) < 40
    assert list(filter(None, screen)) == ["[bold]one line[/bold]", "20%", "unterminated", "after"]
    assert b"1/2 jobs" in output and b"Running: [red]first, xxx" in output


def test_study_summary_ranks_current_scores_and_keeps_the_reference(tmp_path):
    rows = "".join(f"m{index},{1 - index / 10},0.5,m0\n" for index in range(5))
    (tmp_path / "metrics.csv").write_text(f"method,rmse,mae,reference\n{rows}")
    (tmp_path / "ranking.csv").write_text("method,ndcg,recall,top,reference\na,0.1,0.4,5,a\nb,0.2,0.3,5,a\n")
    (tmp_path / "fits").mkdir()
    (tmp_path / "fits/dated.json").write_text(json.dumps({"left_out": "it needs dates"}))
    methods, rankers, skipped = summarize_study(tmp_path, ["m0", "dated"], ["a", "b"], Path.exists)
    assert [line.split()[:3] for line in methods.splitlines()[1:]] == [
        ["1", "m4", "0.6000"],
        ["2", "m3", "0.7000"],
        ["3", "m2", "0.8000"],
        ["5", "m0", "1.0000"],
    ]
    assert "nDCG@5" in rankers and rankers.splitlines()[1].split() == ["1", "b", "0.2000", "0.3000"]
    assert skipped == "Skipped dated: it needs dates."
    assert list(summarize_study(tmp_path, ["dated"], [], lambda file: False)) == []


def test_comparison_summary_averages_over_seeds(tmp_path):
    scores = [(0, "a", 1.0), (1, "a", 2.0), (0, "b", 1.1), (1, "b", 1.3)]
    rows = "".join(f"city,{seed},{method},rmse,{value},a,\n" for seed, method, value in scores)
    (tmp_path / "comparison.csv").write_text(
        f"study,seed,method,metric,value,reference,left_out\n{rows}city,0,c,rmse,,,it needs dates\n"
    )
    table, _, skipped = summarize_comparison(tmp_path, Path.exists)
    assert table.splitlines()[1].split() == ["city", "b", "1.2000"]
    assert skipped == "Skipped c in city: it needs dates."


@pytest.mark.parametrize(
    "cause", ["short {}", "same", "first {}\n" + "line\n" * 99, "first {} " + "x" * 9999]
)
def test_failures_fit_on_one_screen(cause):
    failures = [
        JobFailure(
            f"fit_{index}", cause.format(index), "Suggested command:\n  snakemake", Path(f"{index}.log")
        )
        for index in range(40)
    ]
    lines = format_failures(failures).splitlines()
    assert len(lines) < 25 and max(map(len, lines)) <= 80
    assert lines[1].startswith(f"Error in fit_0: {cause[:4]}") and {"  snakemake", "Log: 0.log"} <= set(lines)
    assert lines[-1].startswith("Also failed: fit_")
