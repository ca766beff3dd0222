"""Every kind of wait, in programs that really hang, through `hangdog dump`."""

import pytest

from tests.capture.waits import scenes
from tests.support import report_of


@pytest.mark.parametrize(
    "scene",
    scenes.C_SCENES + scenes.REFUSED_SCENES + scenes.PROCESS_SCENES + scenes.PYTHON_SCENES,
    ids=lambda scene: scene.command,
)
def test_names_each_wait_its_holder_and_the_cause(scene, tmp_path):
    with scenes.staged(scene, tmp_path) as process:
        report = report_of("dump", process.pid, "--samples", scenes.samples_for(scene))
    scenes.check(scene, report)
