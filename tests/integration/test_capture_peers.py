"""Our frames against eu-stack's, on real programs that we did not write."""

import re
import signal
import subprocess

import pytest

from tests.capture.targets import await_states, capture, status
from tests.support import require, running, wait_until

TORCH = """
import threading, torch
torch.set_num_threads(3)
x = torch.ones(256, 256, requires_grad=True)
class Stuck(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x @ x)
    backward = staticmethod(lambda context, _: (print("ready", flush=True), input()))
Stuck.apply(x).sum().backward()
"""
NODE = """
require("fs").readFile("/dev/stdin", () => {});
setTimeout(() => console.log("ready"), 100);
"""
JAVA = """
class Idle {
    public static void main(String[] none) throws Exception {
        System.out.println("ready");
        System.in.read();
    }
}
"""
RUST = """
fn main() {
    let (_sender, receiver) = std::sync::mpsc::channel::<u8>();
    let worker = std::thread::spawn(move || { println!("ready"); receiver.recv() });
    worker.join().unwrap().unwrap();
}
"""
GO = """
package main
import ("fmt"; "os")
func main() { fmt.Println("ready"); os.Stdin.Read(make([]byte, 1)) }
"""


def compiled(folder, name, source, *compiler):
    (folder / name).write_text(source)
    subprocess.run(
        [require(compiler[0]), *compiler[1:], "-o", "program", name], cwd=folder, check=True
    )
    return [folder / "program"]


def java(folder):
    (folder / "Idle.java").write_text(JAVA)
    return [require("java"), folder / "Idle.java"]


PROGRAMS = {
    "torch": lambda _: [require("torch/bin/python"), "-c", TORCH],
    "node": lambda _: [require("node"), "-e", NODE],
    "java": java,
    "bash": lambda _: ["bash", "-c", "f() { echo ready; read line; }; eval f"],
    "gdb": lambda _: [require("gdb"), "-q", "-nx", "-ex", r"echo ready\n"],
    "rust": lambda folder: compiled(folder, "idle.rs", RUST, "rustc", "-O"),
    "go": lambda folder: compiled(folder, "idle.go", GO, "go", "build"),
}


def eu_stack(pid):
    """By tid, each frame's address and name."""
    command = [require("eu-stack"), "--debuginfo-path=/nowhere", "-n", "0", "-p", str(pid)]
    output = subprocess.run(command, capture_output=True, text=True, env={}).stdout
    return {
        int(tid): [(int(a, 16), name) for a, name in re.findall(r"#\d+ +(\w+) ?(.*)", frames)]
        for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)*)", output)
    }


@pytest.mark.parametrize("name", PROGRAMS)
def test_frames_agree_with_eu_stack(name, tmp_path):
    with running(*PROGRAMS[name](tmp_path)) as process:
        wait_until(lambda: set(status(process.pid, "State").values()) == {"S"}, "it to idle")
        # Stopped, so that both see the same moment. We still get only the stack pointer and the pc.
        process.send_signal(signal.SIGSTOP)
        await_states(process.pid, "T")
        threads = [t for t in capture(process.pid, python=False).threads if t.pid == process.pid]
        theirs = eu_stack(process.pid)
    assert sorted(theirs) == sorted(thread.tid for thread in threads)
    for thread in threads:
        expected = theirs[thread.tid]
        # In generated code, and at the end of a Go stack, either of us may give up first.
        if any(frame.module is None for frame in thread.frames) or name == "go":
            expected = expected[: max(2, len(thread.frames))]
            frames = thread.frames[: len(expected)]
        else:
            assert thread.truncated is None, thread
            frames = thread.frames
        assert [frame.address for frame in frames] == [address for address, _ in expected], thread
        for frame, (_, their_name) in zip(frames, expected, strict=True):
            # Where `_start` has no size it covers nothing, and we name only what a symbol covers.
            assert bool(frame.function) == bool(their_name) or their_name == "_start", frame
            if "(" in their_name:
                assert frame.function == their_name.partition("@")[0]
