"""However a dump was pasted, it gives the answer of the clean text."""

import re
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers import forms
from tests.readers.support import TEXTS, analyze, answer, fixture, verdict

GDB_TEXTS = [name for name in TEXTS if ".gdb" in name]


@cache
def clean(name):
    return answer(analyze(fixture(name)))


def lines_of(name):
    return fixture(name).splitlines()


def answer_to(lines):
    return answer(analyze("\n".join(lines)))


@pytest.mark.parametrize("form", forms.CONTENT | forms.OUTER | forms.ALONE)
def test_a_form_of_any_tools_output(form):
    change = (forms.CONTENT | forms.OUTER | forms.ALONE)[form]
    for name in TEXTS:
        assert answer_to(change(lines_of(name), Random(1))) == clean(name), name


@pytest.mark.parametrize("form", forms.GDB)
def test_a_form_of_gdbs_output(form):
    for seed, name in enumerate(GDB_TEXTS * 2):
        assert answer_to(forms.GDB[form](lines_of(name), Random(seed))) == clean(name), name


@pytest.mark.parametrize("prefix", forms.PREFIXES)
def test_three_writers_interleaved_line_by_line(prefix):
    for name in ("launch.gdb-stripped.txt", "gil.pystack-native.txt", "lock.faulthandler.txt"):
        copies = [forms.prefixed(lines_of(name), forms.PREFIXES[prefix], r) for r in range(3)]
        # Processes of one machine do not share their ids.
        copies = [
            [re.sub(r"(?:LWP|process|for thread) ", rf"\g<0>{n}", line) for line in copy]
            for n, copy in enumerate(copies, 1)
        ]
        report = analyze("\n".join(line for row in zip(*copies, strict=True) for line in row))
        assert len(report.processes) == 3
        assert answer(report)[1] == clean(name)[1] * 3
        assert {process.rank for process in report.processes} in ({0, 1, 2}, {None})


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(TEXTS),
    st.sampled_from(sorted(forms.CONTENT)),
    st.sampled_from(["", *forms.PREFIXES.values()]),
    st.sampled_from(sorted(forms.OUTER)),
    st.integers(0, 1000).map(Random),
)
def test_forms_on_top_of_each_other(name, content, prefix, outer, random):
    lines = forms.CONTENT[content](lines_of(name), random)
    # A launcher's prefix goes before every line, and a carriage return starts one.
    lines = forms.prefixed("\n".join(lines).replace("\r", "\n").split("\n"), prefix)
    assert answer_to(forms.OUTER[outer](lines, random))[1] == clean(name)[1]


@pytest.mark.parametrize("prefix", ["", " {rank}: ", "[rank{rank}]: "])
def test_a_wrapped_log(prefix):
    def events(lines):
        return [(e.values, e.rank, e.time) for e in analyze("\n".join(lines)).events]

    lines = [
        f"{prefix.format(rank=n)}{word} 2020-11-27 11:26:{n}0.51: I shuffle_dataset_op.cc:145] "
        f"Filling up shuffle buffer (this may take a while): {n}169 of 10000"
        for n, word in enumerate(["a", "longer", "longest one"], 1)
    ]
    assert events(lines)
    for width in range(66, 115, 3):
        pieces = [line[i : i + width] for line in lines for i in range(0, len(line), width)]
        assert events(pieces) == events(lines), width


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(?m)^(Thread \d|\[).*", ""),  # only the count going back to #0 is left
        (r"(?m)^(Thread \d|\[).*\n|^\n", ""),
        (r"\((futex_word|private|abstime|arg)=.*\) at", "(...) at"),
        (r" at \S+$", " at ..."),
        (r"(?m)^(#[0-3] +)0x\w+(?= in _)", r"\1..."),
        (r"(?m)^#(10|11) .*", "..."),
        (r" from /\S+", " from XXX"),
    ],
)
def test_a_paste_with_parts_left_out_keeps_its_verdict(pattern, replacement):
    text = fixture("launch.gdb.txt")
    assert verdict(analyze(re.sub(pattern, replacement, text))) == verdict(analyze(text))
