"""Never cry wolf: no 503 and no verdict of a hang, for several times --fail-after."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.healthy_servers import SCENARIOS
from tests.sidecar.support import watching

SECONDS = 3


def watch(name, folder):
    with (
        SCENARIOS[name].stage(folder, SECONDS) as arguments,
        watching(folder / "out", *arguments, "--stall", 0.5, "--fail-after", 1) as dog,
    ):
        dog.logged("watching")
        dog.stays_calm(SECONDS)


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Most of each is waiting, so the chosen ones go side by side."""
    chosen = [item for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(4) as pool:
        names = [item.callspec.params["name"] for item in chosen]
        yield {name: pool.submit(watch, name, tmp_path_factory.mktemp(name)) for name in names}


@pytest.mark.parametrize("name", SCENARIOS)
def test_healthy_work(name, runs):
    runs[name].result()
