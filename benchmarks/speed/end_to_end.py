"""Times the user-facing commands in a new study directory."""

import json
import shutil
from collections.abc import Iterator

from harness import BIN_DIRECTORY, BenchmarkContext, run_command, time_command

PEER_FOLD_COUNT = 2  # extrapolated to ten folds, which take equal time


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each command."""
    yield ["command", "seconds", "CPU seconds", "compared with"]
    directory, empty_directory = context.scratch_directory / "study", context.scratch_directory / "empty"
    run_command([BIN_DIRECTORY / "tastegraph", "init", directory])
    snakemake = [BIN_DIRECTORY / "snakemake", "--cores", "8"]
    study_command = [*snakemake, "--config", f"data={context.data}", "study=timed"]

    # A small study compiles every kernel.
    sweeps = "sweeps={user_clusters: [25], business_clusters: [25], walk_steps: [4]}"
    run_command(
        [
            *snakemake,
            "--config",
            f"data={context.data}",
            "study=warm",
            "split={kind: holdout, folds: 1}",
            sweeps,
        ],
        directory,
    )
    shutil.rmtree(directory / "results")

    wall, cpu = time_command(study_command, directory)
    peer_timings = [
        context.time_peer("prepare_default_model", context.filtered, fold, peer=peer)
        for peer in ("surprise", "myfm_plain")
        for fold in range(PEER_FOLD_COUNT)
    ]
    peer_seconds = sum(timing.seconds for timing in peer_timings if timing) * 10 / PEER_FOLD_COUNT
    yield [
        "the default study",
        f"{wall:.0f}",
        f"{cpu:.0f}",
        f"Surprise's and myFM's ten folds, untuned: {peer_seconds:.0f} CPU s",
    ]

    empty_directory.mkdir()
    (empty_directory / "Snakefile").write_text("rule all:\n    input: 'Snakefile'\n")
    startup_seconds, _ = min(time_command(snakemake, empty_directory) for _ in range(5))
    wall, cpu = min(time_command(study_command, directory) for _ in range(5))
    yield [
        "nothing to do",
        f"{wall:.2f}",
        f"{cpu:.2f}",
        f"{wall / startup_seconds:.1f} times Snakemake's start, {startup_seconds:.2f} s",
    ]
    wall, cpu = min(
        time_command([*study_command, f"methods={{pearson: {{shrinkage: {value}}}}}"], directory)
        for value in (1, 2, 3)
    )
    yield [
        "a `pearson` setting, to the report",
        f"{wall:.1f}",
        f"{cpu:.1f}",
        f"{wall / startup_seconds:.1f} times Snakemake's start",
    ]

    user = context.filtered.table["user_id"][0].as_py()
    command = [BIN_DIRECTORY / "tastegraph", "recommend", "--study", "timed", f"--user={user}", "--json"]
    assert json.loads(run_command(command, directory))
    wall, cpu = min(time_command(command, directory) for _ in range(3))
    yield ["`tastegraph recommend`", f"{wall:.2f}", f"{cpu:.2f}", ""]
