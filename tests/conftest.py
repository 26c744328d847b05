import os

for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"  # the tests already run in parallel
os.environ["COLUMNS"] = "200"  # so that command output is not wrapped
# The longest modules, in descending order of time.
SLOW_MODULES = ["test_reruns", "test_docs", "test_staleness", "test_recovery", "test_run_cache", "test_page"]


def pytest_collection_modifyitems(items):
    """Schedules the slow modules first, so that the workers finish at about the same time."""
    ranks = {name: index - len(SLOW_MODULES) for index, name in enumerate(SLOW_MODULES)}
    items.sort(
        key=lambda item: ranks.get(item.path.stem, item.path.parent.name not in ("workflow", "accuracy"))
    )
