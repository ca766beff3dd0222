import json

import pytest

from tests.diagnosis.logs.support import only_finding, report_on, verdict

WHERE = "-- GPU 2 managed by process 902 on node 192.0.2.7"


def text_status(usual, odd, gpus=4):
    counts = sorted([(usual, "3 ranks have", ""), (odd, "Rank 2 has", f" {WHERE}")], reverse=True)
    warning = [
        "#0-0 (27a079b828ff1a75) MISMATCH",
        "  Communicator ranks have different AllReduce operation counts",
        *(f"  {who} launched up to operation {count}{where}" for count, who, where in counts),
    ]
    summary = ["Job summary", "===", f"      1          4            1          4        {gpus}"]
    return summary + ["", "Warnings", "========"] + warning * (usual != odd)


def json_status(usual, odd, indent=2):
    ranks = [
        {
            "rank": rank,
            "host": "192.0.2.7",
            "pid": 900 + rank,
            "status": {"init_state": 0, "abort_flag": False},
            "collective_counts": {"Broadcast": 1, "AllReduce": odd if rank == 2 else usual},
        }
        for rank in range(4)
    ]
    group = {"hash": "0xae", "secondary_hash": "0x1:0x2", "size": 4, "ranks": ranks}
    document = {"communicators": [group | {"missing_ranks": []}], "ras": {"timeouts_count": 0}}
    return json.dumps(document, indent=indent).splitlines()


def one_line(usual, odd):
    return json_status(usual, odd, indent=None)


def without_commas(usual, odd):
    return [line.rstrip(",") for line in json_status(usual, odd)]


@pytest.mark.parametrize("status", [text_status, json_status, one_line, without_commas])
class TestCounts:
    def test_the_same_counts_twice_are_a_stall(self, status):
        for finding in (only_finding(status(9, 8) * 2), only_finding(status(9, 8), status(9, 8))):
            assert (finding.cause, finding.state) == ("collective-missing-rank", "stall")
            assert finding.ranks == [2]

    def test_the_listed_rank_may_be_the_one_ahead(self, status):
        assert only_finding(status(9, 10)).ranks == [0, 1, 3]

    def test_one_answer_does_not_decide(self, status):
        report = report_on(status(9, 8))
        assert report.state == "unknown"
        assert "again" in report.gaps[0]

    @pytest.mark.parametrize(("first", "second"), [((9, 8), (20, 19)), ((9, 8), (9, 9))])
    def test_counts_that_move_are_healthy(self, status, first, second):
        assert not report_on(status(*first) + status(*second)).findings


def test_a_smaller_communicators_ranks_are_not_the_jobs():
    assert only_finding(text_status(9, 8, gpus=16)).ranks == []


def test_ahead_in_one_operation_and_behind_in_another_is_a_mismatch():
    other = [line.replace("AllReduce", "Broadcast") for line in text_status(1, 2)[-3:]]
    assert verdict(text_status(9, 8) + other) == ("collective-mismatch", [2])


@pytest.mark.parametrize("listing", ["  The missing rank: 2", f"  Rank 2 {WHERE}"])
def test_a_dead_process_is_a_lost_peer(listing):
    log = [
        "DEAD",
        "  1 job process is considered dead (unreachable via the RAS network)",
        "  Process 902 on node 192.0.2.7 managing GPU 2",
        "",
        "#0-0 (cf264af53edbe986) INCOMPLETE",
        "  Missing communicator data from 1 rank",
        listing,
    ]
    finding = only_finding(log)
    assert (finding.cause, finding.state, finding.ranks) == ("peer-lost", "failed", [2])
    assert "pid 902" in finding.summary
    assert not report_on(log + text_status(9, 9)).findings


@pytest.mark.parametrize("unresponsive", [True, False])
def test_a_rank_that_only_left_its_communicator_is_not_lost(unresponsive):
    status = {"unresponsive": unresponsive, "considered_dead": False}
    group = {"hash": "0xae", "ranks": [], "missing_ranks": [{"rank": 1, "status": status}]}
    findings = report_on([json.dumps({"communicators": [group]})]).findings
    assert [(f.cause, f.state, f.ranks) for f in findings] == [
        ("peer-lost", "stall", [1])
    ] * unresponsive
