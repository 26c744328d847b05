"""A model is refitted when anything that it imported or read has changed, and only then."""

import os
import shutil
import sqlite3
import subprocess
import sysconfig
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from project import Project

MODEL = """
import ctypes, importlib, os, sqlite3, subprocess, sys, tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
import pyarrow.parquet as pq
from tastegraph.models.base import Model
{header}

@dataclass
class Constant(Model):
    setting: str = ""
    default: float = {default}

    def fit(self, train):
        self.stars_ = float({value})
        return self

    def predict(self, users, businesses, dates=None):
        return [self.stars_] * len(users)
"""
EXTENSION = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", NULL, -1};
PyMODINIT_FUNC PyInit_extension(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "STARS", VALUE);
    return module;
}
"""


class Case(NamedTuple):
    """A model that predicts the expression `value`, which `set_stars(project, stars)` changes."""

    value: str
    set_stars: Callable
    header: str = ""
    default: str = "0"
    setting: str = ""


def make_writer(name, template="{}"):
    return lambda project, stars: project.write_file(name, template.format(stars))


def make_variable_setter(name):
    return lambda project, stars: project.environment.update({name: str(stars)})


def make_parquet_writer(name):
    return lambda project, stars: pq.write_table(pa.table({"stars": [stars]}), project.root / name)


def make_compiler(name, source):
    def compile_library(project, stars):
        flags = ["-shared", "-fPIC", f"-DVALUE={stars}", f"-I{sysconfig.get_path('include')}"]
        subprocess.run(
            ["cc", *flags, "-xc", "-", "-o", project.root / name], input=source.encode(), check=True
        )

    return compile_library


def make_installer(package):
    def install_package(project, stars):
        project.write_file(f"site-packages/{package}/__init__.py", f"STARS = {stars}" + " " * stars)
        project.write_file(
            f"site-packages/{package}-1.0.dist-info/METADATA", f"Name: {package}\nVersion: 1.0\n"
        )
        project.write_file(
            f"site-packages/{package}-1.0.dist-info/RECORD", f"{package}/__init__.py,sha256={stars},9\n"
        )

    return install_package


def write_with_fixed_size_and_mtime(project, stars):
    project.write_file("models/same_stat.py", f"STARS = {stars}")
    os.utime(project.root / "models/same_stat.py", (10**9, 10**9))


def fill_directory(project, stars):
    for index in range(3):
        project.write_file(f"listed/{index}.txt", "")
    for index in range(stars, 3):
        (project.root / f"listed/{index}.txt").unlink()


def write_optional_file(project, stars):
    (project.root / "optional.txt").unlink(missing_ok=True)
    if stars != 2:
        project.write_file("optional.txt", str(stars))


def write_dataset(project, stars):
    (project.root / "dataset").mkdir(exist_ok=True)
    make_parquet_writer("dataset/part-0.parquet")(project, stars)


def write_database(project, stars):
    (project.root / "stars.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(project.root / "stars.db")) as connection:
        connection.execute(f"pragma user_version = {stars}")


def make_source_writer(name):
    return make_writer(name, "STARS = {}")


CASES = {
    "str_setting": Case("Path(self.setting).read_text()", make_writer("setting.txt"), setting="setting.txt"),
    "computed_path": Case(
        "Path(__file__).with_suffix('.txt').read_text()", make_writer("models/computed_path.txt")
    ),
    "native_reader": Case(
        "pq.read_table('literal.parquet')[0][0].as_py()", make_parquet_writer("literal.parquet")
    ),
    "native_setting": Case(
        "pq.read_table(self.setting)[0][0].as_py()",
        make_parquet_writer("setting.parquet"),
        setting="setting.parquet",
    ),
    "child_process": Case(
        "subprocess.check_output(['cat', 'child' + '.txt'], env=dict(os.environ))", make_writer("child.txt")
    ),
    "command_option": Case(
        "subprocess.check_output(['dd', 'if=option', 'status=none'])", make_writer("option")
    ),
    "optional_file": Case(
        "Path('optional.txt').read_text() if Path('optional.txt').exists() else 2", write_optional_file
    ),
    "parquet_dataset": Case("pq.read_table(self.setting)[0][0].as_py()", write_dataset, setting="dataset"),
    "sqlite_uri": Case(
        "sqlite3.connect('file:stars.db?mode=ro', uri=True).execute('pragma user_version').fetchone()[0]",
        write_database,
    ),
    "environment_copy": Case("os.environ.copy()['COPIED_STARS']", make_variable_setter("COPIED_STARS")),
    "environment_prefix": Case(
        "next(value for name, value in os.environ.items() if name.startswith('PREFIX_'))",
        make_variable_setter("PREFIX_STARS"),
    ),
    "expanded_variable": Case(
        "os.path.expandvars('$EXPANDED_STARS')", make_variable_setter("EXPANDED_STARS")
    ),
    "directory_listing": Case("len(list(Path('listed').glob('*.txt')))", fill_directory),
    "default_from_file": Case(
        "self.default", make_writer("default.txt"), default="float(Path('default.txt').read_text())"
    ),
    "default_from_variable": Case(
        "self.default", make_variable_setter("DEFAULT_STARS"), default="float(os.environ['DEFAULT_STARS'])"
    ),
    "variable_in_fit": Case("os.getenv('FIT_STARS')", make_variable_setter("FIT_STARS")),
    "not_type_checking": Case(
        "STARS",
        make_source_writer("models/guarded.py"),
        "if not TYPE_CHECKING:\n    from guarded import STARS",
    ),
    "namespace_package": Case(
        "util.STARS", make_source_writer("models/helpers/util.py"), "from helpers import util"
    ),
    "path_appended_in_fit": Case(
        "sys.path.append('late') or importlib.import_module('late_' + 'module').STARS",
        make_source_writer("late/late_module.py"),
    ),
    "same_size_and_mtime": Case("same_stat.STARS", write_with_fixed_size_and_mtime, "import same_stat"),
    "reinstalled": Case("installed.STARS", make_installer("installed"), "import installed"),
    "reinstalled_plugin": Case("importlib.import_module('plugin').STARS", make_installer("plugin")),
    "extension_module": Case(
        "extension.STARS", make_compiler("models/extension.so", EXTENSION), "import extension"
    ),
    "shared_library": Case(
        "ctypes.CDLL('./library' + '.so').get()",
        make_compiler("library.so", "int get(void) { return VALUE; }"),
    ),
}
if not shutil.which("cc"):
    del CASES["extension_module"], CASES["shared_library"]
# Writes a log, a counter, and two files through a child process. None of them is a dependency.
TEMPORARY_FILES_HEADER = """
def use_temporary_files():
    with open("fit.log", "a") as log:
        log.write("fit")
    counter = Path("counter.txt")
    counter.write_text(counter.read_text() + ".")
    subprocess.run("echo 1 > native.txt", shell=True)
    directory = tempfile.mkdtemp(dir=".", prefix="scratch")
    subprocess.run(f"echo 2 > '{directory}/stars'", shell=True)
    return Path(directory, "stars").read_text()
"""
TARGETS = [f"fit_{name}" for name in [*CASES, "temporary_files"]]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The jobs and the predictions of four runs: initial, unchanged, changed and reverted."""
    models = CASES | {
        "temporary_files": Case("use_temporary_files()", lambda *_: None, TEMPORARY_FILES_HEADER)
    }
    entries = {
        name: {"model": f"models/{name}.py:Constant", "setting": case.setting}
        for name, case in models.items()
    }
    project = Project(tmp_path_factory.mktemp("dependencies"), methods=entries)
    project.environment["PYTHONPATH"] += f"{os.pathsep}{project.root / 'site-packages'}"
    project.write_file("counter.txt", "")
    for name, case in models.items():
        project.write_file(f"models/{name}.py", MODEL.format(**case._asdict()))
    results = []
    for stars in (2, None, 3, 2):
        for case in CASES.values() if stars else []:
            case.set_stars(project, stars)
        project.write_file("fit.log", ""), project.write_file(f"unrelated {len(results)}.txt", "")
        for directory in project.root.glob("scratch*"):
            shutil.rmtree(directory)
        result = project.run_workflow(*TARGETS, environment={"UNRELATED": str(len(results))})
        results.append((result, {name: project.read_prediction(name) for name in CASES}))
    return results


@pytest.mark.parametrize("name", CASES)
def test_changed_dependency_refits_and_revert_restores(runs, name):
    assert [predictions[name] for _, predictions in runs] == [2, 2, 3, 2]
    assert f"fit_{name}" in runs[3][0].restored


def test_unrelated_changes_and_temporary_files_schedule_no_job(runs):
    assert runs[1][0].computed | runs[1][0].restored == set()
    assert runs[2][0].computed | runs[2][0].restored == set(TARGETS) - {"fit_temporary_files"}


def test_relative_paths_follow_a_copy_and_forcing_covers_untracked_files(tmp_path):
    models = {
        "sibling": Case("Path('..', 'stars').read_text()", None),
        "untracked": Case("3 if Path('fl' + str(1)).exists() else 2", None),
    }
    entries = {name: {"model": f"{name}.py:Constant"} for name in models}
    project = Project(tmp_path / "original", methods=entries)
    for name, case in models.items():
        project.write_file(f"{name}.py", MODEL.format(**case._asdict()))
    project.write_file("../stars", "2")
    project.run_rules("fit_sibling", "fit_untracked")
    project = project.copy_to(tmp_path / "copy/project")
    project.write_file("../stars", "3")
    project.write_file("fl1", "")
    project.run_rules("fit_sibling", "fit_untracked", "-R", "fit_untracked")
    assert [project.read_prediction(name) for name in models] == [3, 3]
