import pytest

from hangdog.capture.expressions import CutShort, evaluate

# What linkers write for a PLT: rsp + 8, and 8 more from byte 11 of an entry on, after its push.
PLT = [
    (0x77, 8),
    (0x80, 0),
    (0x3F, 0),
    (0x1A, 0),
    (0x3B, 0),
    (0x2A, 0),
    (0x33, 0),
    (0x24, 0),
    (0x22, 0),
]


def run(operations, registers):
    return evaluate(tuple((code, value, 0) for code, value in operations), registers.get, abs)


@pytest.mark.parametrize(("pc", "expected"), [(0x1020, 0x7008), (0x102A, 0x7008), (0x102B, 0x7010)])
def test_the_rule_of_a_plt(pc, expected):
    assert run(PLT, {7: 0x7000, 16: pc}) == expected


@pytest.mark.parametrize("operations", [[], [(0x22, 0)], [(0x30, 0), (0x30, 0), (0xE0, 0)]])
def test_a_broken_or_unknown_expression_cuts_the_stack_short(operations):
    with pytest.raises(CutShort):
        run(operations, {})
