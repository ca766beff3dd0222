"""TensorFlow's input pipeline, and the Ascend adapter that gives up waiting for it."""

from hangdog.readers.logs.rules import Rule

RULES = (
    Rule(
        "shuffle-buffer",
        "Filling up shuffle buffer",
        r"Filling up shuffle buffer \(this may take a while\): {1,3}"
        r"(?P<done>\d{1,15}) of (?P<total>\d{1,15})",
    ),
    Rule("shuffle-buffer", "Shuffle buffer filled", r"Shuffle buffer filled\.", finished=1),
    Rule("crash", "DoRunAsync Failed", r"GEOP:{1,4}(?P<reason>DoRunAsync Failed)"),
)
