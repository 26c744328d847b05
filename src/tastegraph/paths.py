"""The locations of the package, of the workflow's files and of a project's results."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries config.yaml, workflow/, profiles/, envs/ and report/ in `bundle`; a checkout, at its root.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
RESULTS = Path("results")
PARSED_DATA_DIRECTORY = RESULTS / "_raw"  # shared by every study of the same data
RUN_CACHE_DIRECTORY = RESULTS / "_cache"
JOB_LOG_VARIABLE = "TASTEGRAPH_JOB_LOG"  # the environment variable with the path of a running job's log
