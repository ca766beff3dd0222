import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hangdog.diagnosis.engine import diagnose
from hangdog.model.snapshot import Snapshot
from hangdog.readers.lines import Line
from hangdog.readers.logs import KEYWORDS, RULES, LogReader, folding
from hangdog.readers.logs.rules import compiled
from tests.readers.logs.support import events_of

XID = "NVRM: Xid (PCI:0000:9b:00): 119, pid=1234, name=python, Timeout waiting for RPC from GSP!"
FILLING = "Filling up shuffle buffer (this may take a while): {} of 900"

WORDINGS = [
    (XID, "xid", {"pci": "0000:9b:00", "xid": 119, "name": "python"}),
    ("[  12.5] NVRM: Xid (0000:03:00): 8, Channel 00000001", "xid", {"xid": 8}),
    ("NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU", "xid", {"xid": 79}),
    ("NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 94, pid=7, Contained: CE", "xid", {"xid": 94}),
    ("NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", "gpu-lost", {"pci": "0000:3b:00"}),
    (
        "Unable to determine the device handle for GPU2: 0000:3B:00.0: Unknown Error",
        "gpu-lost",
        {"gpu": 2},
    ),
    (
        "[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE, "
        "Timeout(ms)=1800000) ran for 1800512 milliseconds before timing out.",
        "collective-timeout",
        {"member": 3, "op": "ALLREDUCE", "timeout_ms": 1800000},
    ),
    (
        "[E compiler_depend.ts:430] [Rank 1] Watchdog caught collective operation timeout: "
        "WorkHCCL(SeqNum=12, OpType=BROADCAST, NumelIn=4, NumelOut=4, Timeout(ms)=1000) ran for",
        "collective-timeout",
        {"backend": "HCCL", "seq": 12, "numel_in": 4},
    ),
    (
        "WorkNCCL(SeqNum=70, OpType=REDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 6",
        "collective-timeout",
        {"seq": 70},
    ),
    (
        "[PG 3 Rank 4] Timeout at NCCL work: 91, last enqueued NCCL work: 92, last completed NCCL "
        "work: 90.",
        "collective-status",
        {"group": 3, "member": 4, "seq": 91, "launched": 92, "completed": 90},
    ),
    (
        "[PG 0 (default_pg) Rank 2] Exception (either an error or timeout) detected by watchdog at "
        "work: 1, last enqueued NCCL work: 1, last completed NCCL work: 18446744073709551615.",
        "collective-status",
        {"group": 0, "launched": 1, "completed": 0},
    ),
    (
        "[PG ID 2 PG GUID 17(mesh_tp) Rank 1]  failure detected by watchdog at work sequence id: 5 "
        "PG status: last enqueued work: 5, last completed work: 4",
        "collective-status",
        {"group": 17, "seq": 5},
    ),
    (
        "[PG ID 0 PG GUID 0(default_pg) Rank 5] Received a dump signal due to a collective timeout "
        "from  rank 7 and we will try our best to dump the debug info. Last enqueued NCCL work: "
        "-1, last completed NCCL work: -1.This is most likely",
        "collective-status",
        {"member": 5, "reporter": 7, "launched": 0},
    ),
    (
        "Detected mismatch between collectives on ranks. Rank 1 is running inconsistent "
        "collective: CollectiveFingerPrint(OpType=ALLREDUCE, TensorShape=[20], TensorDtypes=Float)",
        "collective-fingerprint",
        {"member": 1, "call": "ALLREDUCE [20] Float"},
    ),
    ("[Rank 0]: Ranks 1, 3 failed to pass monitoredBarrier in 9 ms", "missing-ranks", {}),
    (
        "n1:8:9 [0] misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer "
        "n2<575>",
        "peer-closed",
        {"peer": "n2"},
    ),
    (
        "NCCL WARN NET/IB: Got completion from peer 192.0.2.7<41> with status=12 opcode=0 len=0",
        "peer-closed",
        {"status": 12},
    ),
    (
        "socketStartConnect: Connect to fe80::1%ib1<179> failed : Software caused connection abort",
        "connect-failed",
        {"peer": "fe80::1%ib1", "reason": "Software caused connection abort"},
    ),
    (
        "NCCL WARN socketPollConnect: connect to 192.0.2.7<41> returned No route to host, exceeded "
        "error retry count after 35 attempts",
        "connect-failed",
        {"reason": "No route to host"},
    ),
    ("RuntimeError: ACL stream synchronize failed, error code:507018", "ascend-error", {}),
    (
        "RuntimeError: copy:a.cpp:47 NPU function error: acl::Sync(stream()), error code is 507035",
        "ascend-error",
        {"code": 507035},
    ),
    ("EH9999  synchronize stream failed, runtime result = 507017[FUNC:Report]", "ascend-error", {}),
    ("EI0006: 2031-08-05-18:15:21.270.506 Getting socket times out.", "hccl-error", {}),
    ("[PID: 7] 2031-01-01-00:00:00.1 Communication_Error(EI0002): The wait", "hccl-error", {}),
    ("device 3, tls switch[1](0:disable, 1:enable)", "hccn-tls", {"device": 3, "switch": 1}),
    ("ipv6_address:2001:db8::1", "hccn-address", {"address": "2001:db8::1"}),
    ("3 packets transmitted, 3 received, 0.00% packets loss", "hccn-ping", {"received": 3}),
    ("3 packets transmitted, 0 received, 100.00% packet loss", "hccn-ping", {"received": 0}),
    (
        "OSError: /opt/lib/libgomp.so.1: cannot allocate memory in static TLS block",
        "static-tls",
        {"path": "/opt/lib/libgomp.so.1", "library": "libgomp.so.1"},
    ),
    ("ImportError: dlopen: cannot load any more object with static TLS", "static-tls", {}),
    ("/lib64/ld-linux-x86-64.so.2(_dl_allocate_tls_init+0x5b)[0x7f1]", "tls-race", {}),
    ("    @     0x7f3c1a2b3c4d _dl_allocate_tls_init", "tls-race", {}),
    (
        "Loading safetensors checkpoint shards:  25% Completed | 1/4 [00:30<01:30, 30.0s/it]",
        "phase",
        {"done": 1, "total": 4, "seconds_left": 90},
    ),
    (
        "Capturing batches (bs=64 avail_mem=9.10 GB):  40%|####      | 8/20 [00:08<1:00:12, 1s/it]",
        "phase",
        {"name": "capturing graphs", "seconds_left": 3612},
    ),
    ("INFO 01-01 00:00:00 r.py:1] [Warmup][Prompt][3/24] batch_size:4", "phase", {"done": 2}),
    ("srv    load_model: loading model '/m/a.gguf'", "phase", {"name": "loading weights"}),
    ("main: server is listening on http://127.0.0.1:8080", "ready", {}),
    ("[TRT-LLM] [RANK 0] [E] Hang detected after 300 seconds.", "engine-timeout", {"seconds": 300}),
    (
        "mpirun noticed that process rank 3 with PID 0 on node n2 exited on signal 9 (Killed).",
        "exit",
        {"code": -9},
    ),
    ("srun: error: n2: task 5: Segmentation fault (core dumped)", "exit", {"code": -11}),
]


@pytest.mark.parametrize(("text", "kind", "values"), WORDINGS)
@pytest.mark.parametrize("prefix", ["", "[rank6]: ", "web-1  | (Worker_TP1 pid=25) "])
def test_each_wording_is_read_under_any_prefix(prefix, text, kind, values):
    event = next(event for event in events_of([prefix + text]) if event.kind == kind)
    assert values.items() <= event.values.items()


def test_repeats_fold_into_the_first():
    (event,) = events_of([XID] * 5 + [f"(A pid=3) {XID} [repeated 9x across cluster]"])
    assert (event.count, event.line, event.pid) == (15, 1, 1234)


def test_progress_keeps_its_latest_count_and_its_first():
    records = (f"2031-01-01 00:00:{s}0.5: I op.cc:1] {FILLING.format(s * 100)}" for s in (1, 2, 3))
    (event,) = events_of([" ".join(records)])
    assert (event.values["first_done"], event.values["done"]) == (100, 300)
    assert event.time - event.values["first_time"] == 20


def test_secrets_are_masked_in_text_and_values():
    (event,) = events_of(["Traceback (most recent call last):", "KeyError: password=hunter22"])
    assert "hunter22" not in repr(event)


def test_a_flood_of_one_kind_is_bounded_and_hides_no_other(monkeypatch):
    monkeypatch.setattr(folding, "MAX_OF_A_KIND", 100)
    flood = [f"Connection closed by peer [192.0.2.1]:{port}" for port in range(1000)]
    *kept, xid, dropped = events_of([*flood, XID])
    assert (len(kept), xid.kind, dropped.count) == (100, "xid", 900)


def test_the_systems_own_ping_is_not_hccn_tools():
    assert not events_of(
        ["PING n2 (192.0.2.7) 56(84) bytes", "3 packets transmitted, 0 received, 100% packet loss"]
    )


def test_the_reader_stops_asking_for_lines():
    reader = LogReader()
    for word in KEYWORDS:
        reader.feed(Line(word))
    for _ in range(1000):
        reader.feed(Line("step 1"))
    assert not reader.wants_next


def test_every_rule_has_a_keyword_that_is_rare():
    assert all(compiled(rule.pattern) and rule.keywords for rule in RULES)
    assert not [word for word in KEYWORDS if word in "n1:7:7 [0] NCCL INFO ERROR WARNING loss=1"]


@pytest.mark.parametrize("filler", [" ", "1", "a", "1, ", "[", "a.so", "|", "Error: ", ""])
def test_time_grows_with_a_lines_length_and_no_faster(filler):
    def seconds(length):
        start = time.process_time()
        for rule in RULES:
            for unit in (rule.keywords[0] + filler * length, rule.keywords[0] + filler):
                list(rule.read(Line((unit * (length // len(unit) + 1))[:length])))
        return time.process_time() - start

    seconds(10)
    assert seconds(8000) < 30 * seconds(1000)  # 8 if linear, 64 if quadratic


PIECES = [text for text, _, _ in WORDINGS] + list(KEYWORDS)
NUMBERS = st.sampled_from(["0", "-1", "9" * 9, "9" * 19, "9" * 5000, "1.5", "."])


@st.composite
def damaged_line(draw):
    text = draw(st.sampled_from(["", "[rank0]:", "[rank3]: "])) + draw(st.sampled_from(PIECES))
    text = compiled(r"\d+").sub(lambda m: draw(NUMBERS) if draw(st.booleans()) else m[0], text)
    return text[: draw(st.integers(10, 400))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(damaged_line(), max_size=8))
def test_damaged_logs_break_neither_reader_nor_diagnosis(lines):
    report = diagnose([Snapshot("text", events=events_of(lines))])
    assert all(finding.summary and finding.advice for finding in report.findings)
