"""Imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

# A part may import only from the rows above its own.
LAYERS = [
    {"errors", "files", "prctl", "secrets", "model"},
    {"documents"},
    {"capture", "devices", "readers", "diagnosis"},
    {"render", "collect", "ras"},
    {"sidecar", "doctor", "slurm"},
    {"commands"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, row in enumerate(LAYERS) for part in row}
BINDINGS = {"cuda", "cupy", "cupy_backends", "nvmath"}
PACKAGE = ROOT / "watchdog" / "hangdog"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imported_by(folder):
    """(file, its top-level part, an import's dotted name as a list) for each import."""
    return [
        (path.relative_to(ROOT), Path(path.relative_to(folder).parts[0]).stem, name)
        for path in folder.rglob("*.py")
        for name in imports(path)
    ]


def test_each_part_imports_only_from_below():
    upward = [
        (str(path), name[1])
        for path, part, name in imported_by(PACKAGE)
        if name[0] == "hangdog" and name[1] != part and HEIGHT[name[1]] >= HEIGHT[part]
    ]
    assert upward == []


def test_the_watchdog_knows_nothing_of_the_harness():
    banned = BINDINGS | {"repro", "hangdog_sim", "numpy", "scipy"}
    assert [str(path) for path, _, name in imported_by(PACKAGE) if name[0] in banned] == []


def test_the_model_and_the_diagnosis_do_no_io():
    banned = {"os", "sys", "subprocess", "socket", "ctypes", "time", "io"}
    pure = [row for row in imported_by(PACKAGE) if row[1] in ("model", "diagnosis")]
    assert [(str(path), name[0]) for path, _, name in pure if name[0] in banned] == []


def test_only_repro_gpu_touches_the_bindings():
    users = {part for _, part, name in imported_by(ROOT / "repro") if name[0] in BINDINGS}
    assert users == {"gpu"}


@pytest.mark.parametrize("heavy", ["rich", "jinja2", "prometheus_client", "hyperscan"])
def test_a_dump_does_not_pay_for(heavy):
    code = "import sys, hangdog.commands.dump, hangdog.diagnosis.engine, hangdog.render.text\n"
    code += f"import hangdog.capture.sampler; sys.exit({heavy!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
