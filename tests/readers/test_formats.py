"""What each tool's output is read as."""

import json

import pytest

from hangdog.model.threads import Frame, PythonFrame
from hangdog.render.stored import to_json
from tests.readers.support import TEXTS, analyze, fixture, functions, samples_of

LAUNCHES = [name for name in TEXTS if name.startswith("launch")]


def frames_of(text):
    (thread,) = analyze(text).threads
    return thread.frames or thread.python_frames


@pytest.mark.parametrize("name", LAUNCHES)
def test_every_native_tool_shows_the_same_hang(name):
    report = analyze(fixture(name))
    (finding,) = report.findings
    threads = {thread.id: thread for thread in report.threads}
    waits = [wait for wait in report.waits if wait.kind == "rwlock"]
    assert (finding.cause, len(threads), report.processes[0].pid) == ("cuda-lazy-loading", 9, 4844)
    assert "launch_activation" in functions(threads[finding.threads[0]])
    assert [(w.mode, w.holders, w.evidence) for w in waits] == [
        ("write", finding.threads, "inferred")
    ] * 3
    shows_arguments = name in ("launch.gdb.txt", "launch.lldb.txt")
    assert {wait.resource for wait in waits} == {"0x55a7f25d32a0" if shows_arguments else None}


@pytest.mark.parametrize("name", ["healthy.gdb-stripped.txt", "idle.py-spy.txt"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_healthy_dump_gives_no_finding(name, copies):
    report = analyze(*[fixture(name)] * copies)
    assert report.threads
    assert not report.findings


@pytest.mark.parametrize(
    ("line", "frame"),
    [
        ("0x00000000004011d6 in main ()", Frame("main", address=0x4011D6)),
        ("0x10 in ?? () from target:/lib/libx.so.1", Frame(None, "libx.so.1", None, 16)),
        ("inlined (a=1, b=...) at a.c:3", Frame("inlined")),
        ("0x10 in poll@@GLIBC_2.2.5 () from /lib/libc.so.6", Frame("poll", "libc.so.6", None, 16)),
        ("<signal handler called>", Frame("<signal handler called>")),
        ("f(int) [clone .isra.0] () from /a/libf.so", Frame("f(int)", "libf.so")),
        ("std::function<void ()>::operator()() const (this=0x1) at f.h:5",
         Frame("std::function<void ()>::operator()() const")),
        ("(anonymous namespace)::run (x=2) at a.cc:9", Frame("(anonymous namespace)::run")),
        ('open (path=0x1 "a) from /b.so") at a.c:1', Frame("open")),
        ("0x7f2c... in libcuda_0a1b2c3d4e5f ()", Frame(None, "libcuda.so.1")),
    ],
)  # fmt: skip
def test_gdbs_frames(line, frame):
    assert frames_of(f"#0  0x1 in first ()\n#1  {line}\n")[1] == frame


def test_pstack_takes_its_pid_from_the_command_and_needs_no_headers():
    text = "$ pstack 4119\n#0  0x00007f01 in read () from /lib64/libc.so.6\n#1  0x0401 in main ()\n"
    (sample, _) = samples_of(text + text)
    assert [thread.pid for thread in sample.threads] == [4119]


def test_a_gdb_session_that_selects_threads_and_lists_them_again_is_one_look():
    dump = fixture("launch.gdb-stripped.txt").rpartition("[Inferior")[0]
    holder = dump.split("\n\n")[2].partition("\n")[2]
    session = (
        f"{dump}(gdb) thread 8\n[Switching to thread 8 (Thread 0x7fdbb91146c0 (LWP 4852))]\n"
        f"{holder.splitlines()[0]}\n(gdb) bt\n{holder}\n(gdb) thread apply all bt\n{dump}"
    )
    assert samples_of(session) == samples_of(dump)
    assert len(samples_of(f"{dump}(gdb) c\nContinuing.\n^C\n(gdb) t a a bt\n{dump}")) == 2


def test_py_bt_adds_python_frames_to_gdbs_thread():
    text = (
        "Thread 2 (LWP 12):\n#0  0x01 in poll ()\n(gdb) py-bt\n"
        "Traceback (most recent call first):\n"
        '  <built-in method poll>\n  File "a.py", line 3, in inner\n    p.poll()\n'
        '  File "a.py", line 9, in outer\n'
    )
    assert list(map(functions, analyze(text).threads)) == [["poll", "inner", "outer"]]


def test_systemds_form_of_a_stack():
    text = "Stack trace of thread 77:\n#0  0x00007f10 raise (libc.so.6)\n#1  0x0000a020 n/a (app)\n"
    assert frames_of(text) == (
        Frame("raise", "libc.so.6", None, 0x7F10),
        Frame(None, "app", None, 0xA020),
    )


def test_py_spys_text_and_json_agree():
    def view(text):
        threads = sorted(analyze(text).threads, key=lambda thread: thread.tid)
        return [(t.pid, t.tid, t.name, t.state, functions(t)) for t in threads]

    document, expected = fixture("gil.py-spy.json"), view(fixture("gil.py-spy-native.txt"))
    compact = json.dumps(json.loads(document))
    for text in (document, compact, f"Here:\n```json\n{document}```\n", f"Here:\n{compact}\nbye"):
        assert view(text) == expected
    assert view("\ufeff" + json.dumps(json.loads(document), sort_keys=True)) == expected
    assert len(samples_of(document * 3)) == 3


def test_py_spys_ids_marks_and_titles():
    report = analyze(
        "Process 309: sglang::scheduler_TP6\nPython v3.12.3 (/usr/bin/python3.12)\n\n"
        'Thread 0x7F3A5B1FE740 (active+gil): "MainThread"\n    step (model.py:7)\n'
        "Thread 412 (idle)\n    commFree (init.cc:183)\n    void f<int (*)()> (libf.so)\n"
    )
    first, second = report.threads
    assert (first.pid, first.tid, first.rank, first.holds_gil) == (309, None, 6, True)
    assert (second.tid, second.state) == (412, "sleeping")
    assert second.frames == (Frame("commFree"), Frame("void f<int (*)()>", "libf.so"))


@pytest.mark.parametrize(
    "text",
    [
        "    inner (a.py:1)\n    outer (a.py:2)\n",
        'Thread <pid> (idle) "MainThread"\n  inner      (a.py:1)\n  outer      (a.py:2)\n',
        '  File "a.py", line 1 in inner\n  File "a.py", line 2 in outer\n',
        '(Python) File "a.py", line 2, in outer\n    x()\n(Python) File "a.py", line 1, in inner\n',
        'Traceback (most recent call last):\n  File "a.py", line 2, in outer\n    inner()\n'
        '    ^^^^^^^\n  File "a.py", line 1, in inner\n    wait()\nKeyboardInterrupt\n',
        "~~~~ Stack of worker (139872340) ~~~~\n"
        '  File "a.py", line 2, in outer\n  File "a.py", line 1, in inner\n' + "other\n" * 9,
    ],
    ids=["py-spy", "retyped", "faulthandler", "pystack", "ctrl-c", "pytest-timeout"],
)
def test_python_frames_come_innermost_first(text):
    assert frames_of(text) == (PythonFrame("inner", "a.py", 1), PythonFrame("outer", "a.py", 2))


@pytest.mark.parametrize(
    "text",
    [
        "#1 on my list is a hang in pthread_rwlock_wrlock (libcuda.so.1), see #2 (the issue).\n",
        "It waits in acquire (filelock/_api.py:12) under _jit_compile (cpp_extension.py:3).\n",
        "wait (file_baton.py:42)\nis what I once saw.\n",
        'Traceback (most recent call last):\n  File "a.py", line 2, in load_model\n'
        '  File "file_baton.py", line 1, in wait\nValueError: no\n',
        "frame #0: c10::Error::Error(std::string) + 0x57 (0x7f01 in /lib/libc10.so)\n"
        "frame #1: <unknown function> + 0xdc253 (0x7f02 in /lib/libstdc++.so.6)\n",
    ],
)
def test_prose_and_stacks_of_the_past_are_no_threads(text):
    assert not analyze(text).threads


def test_several_formats_in_one_file():
    names = ["loader.gdb.txt", "idle.py-spy.txt", "launch.eu-stack.txt", "lock.faulthandler.txt"]
    report = analyze("".join(map(fixture, names)))
    assert (len(report.processes), len(report.threads)) == (4, 2 + 4 + 9 + 2)
    assert {finding.cause for finding in report.findings} == {"cuda-lazy-loading", "loader-lock"}


def test_a_fragment_gets_what_it_shows_and_the_command_for_the_rest():
    waiter = fixture("launch.gdb.txt").split("\n\n")[1].splitlines()[3:8]
    report = analyze("\n".join(waiter))
    assert [(f.cause, f.threads) for f in report.findings] == [("cuda-driver-lock", [])]
    assert [(w.resource, w.holders) for w in report.waits] == [("0x55a7f25d32a0", [])]
    assert any("thread apply all bt" in gap for gap in report.gaps)


SECRET = "hunter2xyz"


@pytest.mark.parametrize(
    "text",
    [
        f'#0  0x01 in login (word=0x2 "{SECRET}") at a.c:1\n  pin = "{SECRET}"\n#1  0x2 in f ()',
        f'#0  0x01 in login (\n    word=0x2 "{SECRET} () from /{SECRET}.so',
        f'#0  0x01 in login (word=0x2 "{SECRET}) from /{SECRET}.so") at a.c:1',
        f'thread #1\nframe #0: 0x01 app`login(word="{SECRET}") at a.c:1',
        f'Thread 1 (idle)\n    f (a.py:1)\n      Locals:\n        x: "\n{SECRET} ({SECRET})\n"',
        f"Process 1: python serve.py --api-key {SECRET}\nThread 1 (idle)\n    f (a.py:1)",
        f"Core was generated by `app --password={SECRET}'.\n#0  0x01 in f ()",
        f'Traceback for thread 1 [] (most recent call last):\n(Python) File "a.py", line 1, in f\n'
        f'    connect("{SECRET}")\n  Locals:\n    x: "{SECRET}"',
        fixture("gil.py-spy.json").replace('"repr": "', f'"repr": "{SECRET}'),
    ],
    ids=range(9),
)
def test_no_value_and_no_secret_reaches_the_report(text):
    report = analyze(text)
    assert report.threads
    assert SECRET.encode() not in to_json(report)
