"""Times the commands as users get them: from a wheel, in an environment of their own."""

import argparse
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from tests.support import ROOT

MODULES = [m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)])]
NAMES = [name.removeprefix("bench_") for name in MODULES if name.startswith("bench_")]


def install_wheel():
    folder = ROOT / "build" / "bench"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", f"{ROOT}[cu12]"], check=True)
    return folder / "bin"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--bin", type=Path, help="time this environment instead of a new wheel")
    args = parser.parse_args()
    bin_folder = (args.bin or install_wheel()).absolute()
    for name in args.names or NAMES:
        print(f"\n## {name}\n\n| Case | Measured | Target | Met |\n|---|---|---|---|", flush=True)
        for row in import_module(f"tests.benchmarks.bench_{name}").run(bin_folder):
            met = {True: "yes", False: "**no**", None: ""}[row.met]
            print(f"| {row.case} | {row.measured} | {row.target} | {met} |", flush=True)


main()
