"""Runs the real debuggers and profilers on a process, as people do when it hangs."""

import subprocess
import sys
from pathlib import Path

from tests.support import require

BIN = Path(sys.executable).parent
GDB = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
NO_SYMBOLS = ["-iex", "set debug-file-directory /nonexistent"]
EVERY_THREAD = ["-ex", "thread apply all bt", "-p"]

NATIVE = {
    "gdb": [*GDB, *EVERY_THREAD],
    "gdb-stripped": [*GDB, *NO_SYMBOLS, *EVERY_THREAD],
    "gdb-full": [*GDB, "-ex", "info threads", "-ex", "bt", "-ex", "thread apply all bt full", "-p"],
    "gdb-narrow": [*GDB, "-ex", "set width 60", *EVERY_THREAD],
    "lldb": ["lldb", "--no-lldbinit", "--batch", "-o", "bt all", "-p"],
    "eu-stack": ["eu-stack", "-p"],
    "eu-stack-verbose": ["eu-stack", "-v", "-b", "-p"],
}
PYTHON = {
    "py-spy": [BIN / "py-spy", "dump", "--locals", "-p"],
    "py-spy-native": [BIN / "py-spy", "dump", "--native", "-p"],
    "py-spy-json": [BIN / "py-spy", "dump", "--native", "--json", "--locals", "-p"],
    "pystack": [BIN / "pystack", "remote", "--locals"],
    "pystack-native": [BIN / "pystack", "remote", "--native-all"],
}


def output_of(*command):
    program, *arguments = map(str, command)
    command = [program if Path(program).is_absolute() else require(program), *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    return subprocess.run(command, text=True, errors="replace", timeout=120, **options).stdout


def dump_with(tool, pid):
    return output_of(*(NATIVE | PYTHON)[tool], pid)
