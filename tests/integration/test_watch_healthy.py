"""Never cry wolf: no 503 and no verdict of a hang, for several times --fail-after."""

import pytest

from tests.integration.healthy_servers import SCENARIOS
from tests.sidecar.support import watching

SECONDS = 3


@pytest.mark.parametrize("name", SCENARIOS)
def test_healthy_work(name, tmp_path):
    with (
        SCENARIOS[name].stage(tmp_path, SECONDS) as arguments,
        watching(tmp_path / "out", *arguments, "--stall", 0.5, "--fail-after", 1) as dog,
    ):
        dog.logged("watching")
        dog.stays_calm(SECONDS)
