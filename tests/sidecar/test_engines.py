"""What pages of metrics say of each engine."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hangdog.errors import HangdogError
from hangdog.sidecar import profiles
from hangdog.sidecar.signals.engines import Engines


def after(*pages):
    engines = Engines(profiles.built_in())
    for second, page in enumerate(pages):
        engines.read(second, page.encode())
    return engines


def vllm(*engines):
    return "".join(
        f'vllm:num_requests_running{{engine="{n}",model_name="a}} 9\\"b"}} {running}\n'
        f'vllm:num_requests_running_sum{{engine="{n}"}} 5\n'
        f'vllm:generation_tokens_total{{engine="{n}"}} {tokens} 1700000000\n'
        for n, (running, tokens) in enumerate(engines)
    )


def test_one_dead_engine_is_not_hidden_by_another():
    engines = after(*(vllm((1, 10 * second), (3, 7)) for second in range(4)))
    assert engines.progress.at == 3
    busy, dead = engines.suspicions
    assert (busy.since, dead.since, dead.stands_alone) == (3, 0, True)
    assert "vllm:num_requests_running is 3 for engine 1" in dead.pending


def test_the_first_page_is_no_progress_and_a_reset_counter_is():
    assert after(vllm((0, 500)), vllm((0, 500))).progress.sign == ""
    assert after(vllm((0, 500)), vllm((0, 0))).progress.at == 1


def test_sglangs_front_end_shows_work_that_its_scheduler_does_not_but_not_our_scrape():
    page = 'sglang:num_running_reqs{dp_rank="0"} 0\nsglang:http_requests_active{method="GET"} 1\n'
    assert not after(page).suspicions
    (suspicion,) = after(page.replace("GET", "POST")).suspicions
    assert not suspicion.stands_alone and not suspicion.decisive


def test_a_sleeping_engine_has_no_work_pending():
    engines = after(
        vllm((4, 0)) + 'vllm:engine_sleep_state{engine="0",sleep_state="discard_all"} 1'
    )
    assert engines.paused and not engines.suspicions


PIECES = [
    "vllm:num_requests_running",
    "vllm:prompt_tokens_total",
    "engine",
    "NaN",
    *'{}=",\\ \n1e-#',
]


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_the_same_garbage_twice_is_no_progress(labels):
    page = f"{labels}\nvllm:prompt_tokens_total{{{labels}}} 1\n"
    assert after(page, page).progress.sign == ""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("pendign = []", "pendign"),
        ('pending = ["a b"]', "no name"),
        ('metrics_path = "a"', "no path"),
    ],
)
def test_a_wrong_profile_is_refused(line, said, tmp_path):
    (tmp_path / "p.toml").write_text(f'[[server]]\nname = "n"\ncommand = "c"\n{line}\n')
    with pytest.raises(HangdogError, match=said):
        profiles.load(tmp_path / "p.toml")
