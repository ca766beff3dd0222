import json
import os
import pickle

import pytest

from hangdog.errors import HangdogError
from hangdog.readers.logs import flight_recorder
from tests.readers.logs.support import recorder

DUMP = recorder([("all_reduce", 8, "completed")] * 20 + [("broadcast", 4, "started")] * 3)


@pytest.mark.parametrize(
    "data",
    [pickle.dumps(DUMP, 2), pickle.dumps(DUMP, 5), json.dumps(DUMP).encode()],
    ids=["2", "5", "json"],
)
def test_the_last_calls_up_to_the_first_unfinished_one_are_read(data):
    assert flight_recorder.recognises(data[:4096])
    _, *events = flight_recorder.read(data, "run7/_dump_2", None)
    assert [event.values["seq"] for event in events] == [18, 19, 20, 21]
    assert events[-1].rank == 2
    assert events[-1].values == {
        "group": "0",
        "seq": 21,
        "op": "broadcast",
        "sizes": "[4] Float",
        "state": "pending",
        "caller": "step (/app/train.py:41)",
        "members": "0:4:1",
    }


def test_a_pickle_never_runs_code(tmp_path):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(HangdogError, match="nothing in a pickle is run"):
        flight_recorder.read(pickle.dumps({"entries": [Command()]}), "trace_0", 0)
    assert not (tmp_path / "ran").exists()


UNREADABLE = {
    "cut short": pickle.dumps(DUMP)[:-40],
    "cut JSON": json.dumps(DUMP).encode()[:-40],
    "other content": pickle.dumps({"entries": [3]}),
    "a huge memo": b"\x80\x02Nr\xff\xff\xff\x7f.",
    "a huge string": b"\x80\x04\x8e" + (1 << 36).to_bytes(8, "little"),
    "a key that takes for ever to hash": b"\x80\x02})" + b"2\x86" * 64 + b"Ns.",
    "a key that overflows the stack": b"\x80\x02})" + b"\x85" * 1_000_000 + b"Ns.",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_bad_file_is_refused_with_its_name(name):
    with pytest.raises(HangdogError, match="it is no readable flight recorder"):
        flight_recorder.read(UNREADABLE[name], "trace_0", 0)


def test_other_files_are_not_recognised():
    assert not flight_recorder.recognises(b'{"format": 1, "findings": []}')
    assert not flight_recorder.recognises(pickle.dumps({"weights": [1.0]}))
