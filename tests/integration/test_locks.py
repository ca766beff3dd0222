"""The lock scenes with other compiler flags, C libraries, Pythons and namespaces, and as cores."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.capture.waits import scenes
from tests.capture.waits.scenes import Scene, staged
from tests.capture.waits.test_random_graphs import check_graph
from tests.support import HANGDOG, ROOT, report_of, require, running, wait_until

NATIVE = scenes.C_SCENES + scenes.PROCESS_SCENES
EVERY_NATIVE = NATIVE + scenes.REFUSED_SCENES + scenes.CPP_SCENES


def in_pid_namespace():
    return [require("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]


def by_command(scene):
    return scene.command


def check_all_at_once(chosen, folder, *flags, **options):
    """One dump of every scene, each of which must have its edges and its verdict."""
    with contextlib.ExitStack() as stack:
        processes = []
        for number, scene in enumerate(chosen):
            (folder / str(number)).mkdir()
            processes.append(
                stack.enter_context(staged(scene, folder / str(number), *flags, **options))
            )
        tids = [{int(task.name) for _, task in scenes.tasks_of(p.pid)} for p in processes]
        report = report_of("dump", *(process.pid for process in processes), "--samples", 3)
    tid_of = {thread["id"]: thread["tid"] for thread in report["threads"]}
    found, expected = {}, {}
    for scene, own in zip(chosen, tids, strict=True):
        waits = scenes.waits_of(report, own)
        verdicts = {
            (finding["cause"], finding["state"])
            for finding in report["findings"]
            if any(tid_of[thread] in own for thread in finding["threads"] + finding["victims"])
        }
        found[scene.command] = {name: waits.get(name) for name in scene.waits()}, verdicts
        expected[scene.command] = scene.waits(), {(scene.cause, scene.state)} - {(None, "ok")}
    assert {command: seen for command, seen in found.items() if seen != expected[command]} == {}


@pytest.mark.parametrize(
    "flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer -fno-plt", "-O0"]
)
def test_however_it_was_compiled(flags, tmp_path):
    check_all_at_once(EVERY_NATIVE, tmp_path, *flags.split())


def test_with_the_cpp_library_linked_in_and_no_pie(tmp_path):
    check_all_at_once(scenes.CPP_SCENES, tmp_path, "-static-libstdc++", "-no-pie", "-fno-pie")


def test_a_static_program_shows_the_locks_whose_owner_lives(tmp_path):
    wanted = ("crossed plain", "crossed robust", "joins_its_waiter", "rwlock_and_mutex")
    chosen = [scene for scene in scenes.C_SCENES if scene.command.endswith(wanted)]
    check_all_at_once(chosen, tmp_path, "-static")


def sysroot_flags(version):
    """To run on that glibc, stripped as distributions ship it."""
    loader = f"glibc-{version}/x86_64-conda-linux-gnu/sysroot/lib64/ld-linux-x86-64.so.2"
    root = Path(require(loader)).parent.parent
    stripped = ROOT / "build" / f"glibc-{version}"
    stripped.mkdir(parents=True, exist_ok=True)
    for name in ("libc.so.6", "libpthread.so.0"):
        if not (stripped / name).exists():
            subprocess.run(["strip", root / "lib64" / name, "-o", stripped / name], check=True)
    return (
        *(f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"),
        f"-Wl,--dynamic-linker={require(loader)},--disable-new-dtags,-rpath={stripped}:{root}/lib64",
    )


@pytest.mark.parametrize("version", ["2.17", "2.28", "2.39"])
def test_on_other_glibcs(version, tmp_path):
    refused = scenes.REFUSED_SCENES if version == "2.39" else []
    check_all_at_once(NATIVE + refused, tmp_path, *sysroot_flags(version))


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13"])
def test_on_other_pythons(version, tmp_path):
    python = require(f"python-{version}/bin/python")
    check_all_at_once(scenes.PYTHON_SCENES, tmp_path, python=python)


def test_in_pid_namespaces_where_every_program_has_the_same_ids(tmp_path):
    check_all_at_once(NATIVE, tmp_path, before=in_pid_namespace())


HOLDERS = [f"held {how} plain" for how in ("spin", "yield", "nap", "read", "condvar")]


@pytest.mark.parametrize("scenario", [*HOLDERS, "retried"])
def test_a_holder_that_never_lets_go_is_a_stall(scenario, tmp_path):
    scene = Scene(f"mutexes.c {scenario}", "a mutex holder", "lock-held", "stall")
    with staged(scene, tmp_path) as process:
        report = report_of("dump", process.pid)
    scenes.check(scene, report)
    assert scenes.names(report, report["findings"][0]["threads"]) == ["holder"]


def test_a_dead_holders_id_is_not_blamed_on_the_process_that_reuses_it(tmp_path):
    scene = Scene("processes.c id_reused", "a mutex", "lock-abandoned")
    with staged(scene, tmp_path, before=in_pid_namespace()) as process:
        scenes.check(scene, report_of("dump", process.pid, "--samples", 1))


@pytest.mark.parametrize("same_id", [False, True])
def test_a_holder_in_another_container_is_neither_dead_nor_the_waiter(same_id, tmp_path):
    def dump():
        command = [require("nsenter"), "-t", str(inside), "--pid", "--mount", *HANGDOG]
        output = subprocess.run([*command, "dump", "1", "--json"], capture_output=True).stdout
        report = json.loads(output)
        return report["state"], report["findings"][0]["cause"], report["waits"][0]["holders"]

    keep = scenes.command_of("processes.c through_file keep")
    wait = Scene("processes.c through_file wait", "a mutex")
    with running(*in_pid_namespace() * same_id, *keep, cwd=tmp_path) as keeper:
        wait_until(lambda: "holder" in dict(scenes.tasks_of(keeper.pid)), "the holder")
        with staged(wait, tmp_path, before=in_pid_namespace()) as waiter:
            inside = dict(scenes.tasks_of(waiter.pid))["a"].name
            assert dump() == ("stall", "lock-held", [])
            if not same_id:
                keeper.kill()
                keeper.wait()
                assert dump() == ("deadlock", "lock-abandoned", [])


def test_a_holder_that_works_inside_libc_is_slow(tmp_path):
    scene = Scene("mutexes.c held format plain", "a mutex holder", "lock-held", "slow")
    with staged(scene, tmp_path) as process:
        scenes.check(scene, report_of("dump", process.pid))


def test_a_holder_on_a_unix_socket_may_be_a_leader_or_a_client(tmp_path):
    scene = Scene("interpreter.py one_connection unix", "b python-lock a", state="unknown")
    with staged(scene, tmp_path) as process:
        report = report_of("dump", process.pid)
    scenes.check(scene, report)
    assert "waits for a reply" in report["gaps"][0]


def test_frequent_signals_do_not_hide_a_cycle(tmp_path):
    scene = Scene("mutexes.c crossed_under_signals plain", scenes.CROSSED, "lock-cycle")
    with staged(scene, tmp_path) as process:
        scenes.check(scene, report_of("dump", process.pid))


IN_CORES = ("crossed plain", "holder_exited", "rwlock_and_mutex", "stdio_crossed", "gil_crossed")


@pytest.mark.parametrize(
    "scene",
    [s for s in NATIVE + scenes.PYTHON_SCENES if s.command.endswith(IN_CORES)],
    ids=by_command,
)
def test_a_core_gives_the_same_verdict(scene, tmp_path):
    with staged(scene, tmp_path) as process:
        tids = {name: int(task.name) for name, task in scenes.tasks_of(process.pid)}
        command = [require("gcore"), "-o", tmp_path / "core", str(process.pid)]
        subprocess.run(command, check=True, capture_output=True)
    report = report_of("analyze", tmp_path / f"core.{process.pid}")
    shutil.rmtree(tmp_path)
    name_of = {tid: name for name, tid in tids.items()}
    for thread in report["threads"]:  # a core has no thread names
        thread["name"] = name_of.get(thread["tid"])
    scenes.check(scene, report)


@pytest.mark.parametrize("seed", range(100, 110))
def test_more_random_graphs(seed, tmp_path):
    check_graph(seed, tmp_path)
