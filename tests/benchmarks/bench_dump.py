"""`hangdog dump` beside gdb, eu-stack, py-spy and PyStack, at their fastest with native names."""

import os
import statistics
import subprocess

from tests.benchmarks.measure import Row, peak_megabytes, side_by_side, wall_seconds
from tests.capture.targets import await_states, noticed, status, witness
from tests.support import PROGRAMS, build, require, running

# As the sidecar does it. Prints the median seconds of a snapshot after the first.
REPEAT = """
import statistics, sys, time
from hangdog.capture.live import Capturer
def timed():
    start = time.perf_counter()
    capturer.snapshot()
    return time.perf_counter() - start
with Capturer([int(sys.argv[1])], python=False) as capturer:
    print(statistics.median([timed() for _ in range(int(sys.argv[2]) + 1)][1:]))
"""


def native_peers(pid):
    no_debug_info = ["-iex", "set debug-file-directory /nowhere", "-iex", "set auto-load off"]
    return {
        "eu-stack": [require("eu-stack"), "--debuginfo-path=/nowhere", "-p", pid],
        "gdb": [
            *(require("gdb"), "-batch", "-nx", "-readnever", *no_debug_info),
            *("-p", pid, "-ex", "thread apply all bt"),
        ],
    }


def python_peers(bin, pid):
    return {
        "PyStack": [bin / "pystack", "remote", "--native-all", pid],
        # It leaves out the threads that run no Python, and here the holder is one of them.
        "py-spy": [bin / "py-spy", "dump", "--native", "--pid", pid],
    }


def dump(bin, pid, samples=1):
    return [bin / "hangdog", "dump", pid, *(["--samples", samples] if samples else [])]


def repeated_seconds(bin, pid, count=20):
    return float(subprocess.check_output([bin / "python", "-c", REPEAT, str(pid), str(count)]))


def ms(seconds):
    return f"{seconds * 1000:.1f} ms"


def race(bin, case, pid, peers, rivals=(), runs=5):
    """`rivals` are the peers against which there is a target."""
    times = side_by_side({"hangdog": dump(bin, pid), **peers}, runs)
    cold, again = times.pop("hangdog"), repeated_seconds(bin, pid)
    yield Row(f"{case}: cold `dump --samples 1`", ms(cold))
    yield Row(f"{case}: repeated native capture", ms(again))
    for name, seconds in times.items():
        ratios = seconds / cold, seconds / again
        measured = f"{ms(seconds)}: {ratios[0]:.1f}× our cold time, {ratios[1]:.0f}× our repeated"
        goal = ("3×, 15×", ratios[0] >= 3 and ratios[1] >= 15) if name in rivals else ()
        yield Row(f"{case}: {name}", measured, *goal)


def cost(bin, case, pid):
    seconds = wall_seconds(dump(bin, pid, None))
    megabytes = max(peak_megabytes([*dump(bin, pid, None), *form]) for form in ([], ["--json"]))
    yield Row(f"{case}: default dump", f"{seconds:.2f} s", "1.5 s", seconds <= 1.5)
    yield Row(f"{case}: peak memory, text or JSON", f"{megabytes:.0f} MB", "80 MB", megabytes < 80)


def speeds(bin):
    crowd = build("capture/crowd.c")
    with running(crowd, 62) as small:
        yield from race(bin, "C, 67 threads", small.pid, native_peers(small.pid))
    with running(crowd, 1000) as large:
        case = "C, 1005 threads"
        yield from race(bin, case, large.pid, native_peers(large.pid), ["eu-stack"])
        yield from cost(bin, case, large.pid)
    library = build("capture/crowd.c", "-shared", "-fPIC")
    with running(require("torch/bin/python"), PROGRAMS / "capture/torch_crowd.py", library) as job:
        case = f"torch, {len(status(job.pid, 'State'))} threads"
        peers = python_peers(bin, job.pid) | native_peers(job.pid)
        yield from race(bin, case, job.pid, peers, ["PyStack", "py-spy"])
        yield from cost(bin, case, job.pid)


def scaling(bin):
    seconds = {}
    for count in (0, 2500, 10_000):
        with running(build("capture/crowd.c"), count) as crowd:
            seconds[count] = side_by_side({count: dump(bin, crowd.pid)}, 3)[count]
            if count == 10_000:
                yield Row("C, 10,005 threads: cold `dump --samples 1`", ms(seconds[count]))
                yield from cost(bin, "C, 10,005 threads", crowd.pid)
    few, many = ((seconds[count] - seconds[0]) / count * 1e6 for count in (2500, 10_000))
    measured = f"{few:.0f} µs at 2,500 threads, {many:.0f} µs at 10,000"
    yield Row("Time for each further thread", measured, "linear", many < 1.5 * few)


def pauses(bin):
    for name, runs in {"hangdog": 100, "eu-stack": 20, "gdb": 3}.items():
        with witness("sleepers", "pauses") as target:
            await_states(target.pid, "S", "R")
            if name == "hangdog":
                repeated_seconds(bin, target.pid, runs)
            for _ in range(0 if name == "hangdog" else runs):
                wall_seconds(native_peers(target.pid)[name])
            told = noticed(target)
        median, worst = (f(told["pauses_ns"]) / 1000 for f in (statistics.median, max))
        goal = ("100 µs", median < 100) if name == "hangdog" else ()
        yield Row(
            f"Pause of a running thread: {name}", f"{median:.0f} µs, at most {worst:.0f}", *goal
        )
        goal = ("none", told["interrupted"] == 0) if name == "hangdog" else ()
        yield Row(f"EINTR in 3 sleepers: {name}", f"{told['interrupted']} in {runs} dumps", *goal)


def event_loops(bin):
    """The race that remains: a loop that has worked for 20 ms may call `epoll_wait` just then."""
    for burst_us, runs in {50: 500, 5000: 300, 21_000: 500, 100_000: 500}.items():
        with witness(f"loop-{burst_us}us") as target:
            repeated_seconds(bin, target.pid, runs)
            case = f"EINTR in an event loop that works {burst_us / 1000:g} ms between waits"
            yield Row(case, f"{noticed(target)['interrupted']} in {runs} captures")


def run(bin):
    os.environ.pop("DEBUGINFOD_URLS", None)  # or the peers would wait for the network
    return [*speeds(bin), *scaling(bin), *pauses(bin), *event_loops(bin)]
