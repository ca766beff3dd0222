import json
import os

import pytest

from hangdog import cli


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    """Runs `hangdog doctor --json` and gives its document, with the checks `named` too."""
    (tmp_path / "no-libraries").mkdir()

    def run(*arguments, environment=None):
        if not any(isinstance(a, int) or a == "--libraries" for a in arguments):
            arguments += ("--libraries", tmp_path / "no-libraries")
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {**os.environ, **(environment or {})})
            code = cli.main(["doctor", "--json", *map(str, arguments)])
        output = capsys.readouterr()
        assert code != 2, output.err
        checkup = json.loads(output.out)
        failed = any(check["status"] == "fail" for check in checkup["checks"])
        assert code == failed
        assert checkup["state"] == ("failed" if failed else "unknown" if checkup["gaps"] else "ok")
        checkup["named"] = {check["name"]: check for check in checkup["checks"]}
        return checkup

    return run
