"""Analyzes texts in this process, which is far quicker than a command for each."""

import tempfile
from pathlib import Path

from hangdog.diagnosis.engine import diagnose
from hangdog.readers.evidence import Evidence
from hangdog.render.stored import from_json

FIXTURES = Path(__file__).parent / "fixtures"
TEXTS = sorted(path.name for path in FIXTURES.glob("*.txt"))


def fixture(name):
    return (FIXTURES / name).read_text()


def samples_of(*texts, **named):
    """Each text is a file. Those with a name are read after the others, in the order given."""
    files = {f"paste{number}": text for number, text in enumerate(texts)} | named
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        evidence = Evidence(None, from_json)
        evidence.read(list(map(str, paths)))
    return evidence.samples()


def analyze(*texts, **named):
    return diagnose(samples_of(*texts, **named))


def functions(thread):
    return [frame.function for frame in (*thread.frames, *thread.python_frames)]


def verdict(report):
    """The causes, and who waits for whom, with threads known by their place in the text."""
    place = {thread.id: number for number, thread in enumerate(report.threads)}
    causes = [(f.cause, [place[thread] for thread in f.threads]) for f in report.findings]
    waits = [
        (place[wait.waiter], wait.kind, wait.mode, wait.resource, [place[h] for h in wait.holders])
        for wait in report.waits
        if wait.kind in ("rwlock", "mutex", "loader", "gil")
    ]
    return report.state, causes, waits


def answer(report):
    return verdict(report), [(thread.frames, thread.python_frames) for thread in report.threads]
