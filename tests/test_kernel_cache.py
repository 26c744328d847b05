"""Tests the on-disk cache of compiled kernels."""

import os
import subprocess
import sys

import numba
import pytest

from tastegraph.numerics.jit_wrappers import minimize_wrappers

KERNEL_SOURCE = (
    "from tastegraph.models.compiled import compiled\n@compiled\ndef double_value(x):\n    return 2 * x\n"
)


def test_kernel_runs_without_writable_cache_directory(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE, "utf-8")
    blocking_file = tmp_path / "__pycache__"
    blocking_file.touch()  # a file at each cache directory's path blocks root too
    environment = os.environ | dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocking_file)
    )
    command = [
        sys.executable,
        "-c",
        "from kernel import double_value; print(double_value(21), double_value.stats.cache_path)",
    ]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split() == [
        "42",
        "None",
    ]


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("from .constants import FACTOR", "FACTOR"),
        ("from . import constants", "constants.FACTOR"),
        ("from package.reexport import *", "FACTOR"),
    ],
)
def test_kernel_is_recompiled_only_when_an_imported_module_changes(tmp_path, statement, expression):
    package = tmp_path / "package"
    package.mkdir()
    (package / "reexport.py").write_text("from package.constants import FACTOR", "utf-8")
    (package / "kernel.py").write_text(f"{statement}\n{KERNEL_SOURCE.replace('2', expression)}", "utf-8")
    script = (
        "from package.kernel import double_value; print(double_value(21), len(double_value.stats.cache_hits))"
    )

    def run_kernel(factor):
        (package / "constants.py").write_text(f"FACTOR = {factor}", "utf-8")
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [run_kernel(factor) for factor in (2, 2, 3)] == [["42", "0"], ["42", "1"], ["63", "0"]]
    assert list(tmp_path.iterdir()) == [package]


def test_kernel_runs_in_a_main_module_without_a_file(tmp_path):
    command = [sys.executable, "-c", f"{KERNEL_SOURCE}print(double_value(21))"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "42\n"


def test_concurrent_processes_compile_a_kernel_once(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE, "utf-8")
    script = (
        "import os; from kernel import double_value; child_id = os.fork(); double_value(21); "
        "os.write(1, b'%d' % len(double_value.stats.cache_hits)); child_id and os.wait()"
    )
    assert sorted(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)) == [
        "0",
        "1",
    ]


def test_wrappers_are_minimized_only_in_the_context():
    minimized, ordinary = (numba.njit(lambda x: 2 * x) for _ in range(2))
    with minimize_wrappers():
        assert minimized(21) == 42
    assert ordinary(21) == 42
    minimized_code, ordinary_code = (
        kernel.inspect_llvm(kernel.signatures[0]) for kernel in (minimized, ordinary)
    )
    assert "optnone" in minimized_code and "@cfunc." not in minimized_code
    assert "optnone" not in ordinary_code and "@cfunc." in ordinary_code
