"""What happens to a dump on its way into a bug report. Each form maps lines to lines."""

import html
import json
import re
import textwrap

PAGERS = (
    "--Type <RET> for more, q to quit, c to continue without paging--",
    "---Type <return> to continue, or q <return> to quit---",
)
BAR = "Loading shards:  45%|████▌     | 9/20 [00:03<00:04,  2.61it/s]"
PROSE = "Then I looked at the other one, which seems stuck as well (see below):"

PREFIXES = {
    "torch": "[rank{rank}]: ",
    "torch-tight": "[rank{rank}]:",
    "tee": "[default{rank}]:",
    "vllm": "(Worker_TP{rank} pid=25{rank}) ERROR 10-30 17:32:00 [executor.py:671] ",
    "vllm-colour": "\x1b[1;36m(Worker_TP{rank} pid=25{rank})\x1b[0;0m ",
    "ray": "(RayWorkerWrapper pid=40{rank}, ip=192.0.2.7) ",
    "compose": "web-{rank}  | ",
    "sglang": "[2025-10-29 11:25:58 TP{rank}] ",
    "journald": "Oct 29 11:25:58 gpu-a python[70{rank}]: ",
    "mpirun": "[1,{rank}]<stdout>:",
    "mpich": "[{rank}] ",
    "vllm-old": "(VllmWorker rank={rank} pid=25{rank}) ",
    "srun": " {rank}: ",
    "pdsh": "node0{rank}: ",
    "stacked": "2025-10-29T11:25:58.123Z web-1  | (RayWorkerWrapper pid=9{rank}) [rank{rank}]: ",
}


def prefixed(lines, prefix, rank=0):
    return [prefix.format(rank=rank) + line for line in lines]


def _is_frame(line):
    return bool(re.match(r"#\d|\s+(\* )?frame #|    \S.* \(\S+\)$|\s+(\(\w+\) )?File ", line))


def _at_frames(change, share=0.3):
    """A form that changes some of the frames, each into a list of lines."""

    def form(lines, random):
        chosen = [_is_frame(line) and random.random() < share for line in lines]
        changed = (change(x, random) if c else [x] for x, c in zip(lines, chosen, strict=True))
        return [line for group in changed for line in group]

    return form


def _coloured(escape):
    def form(lines, random):
        def paint(word):
            return f"{escape}[{random.choice(['33', '01;34', '1'])}m{word[0]}{escape}[m"

        return [re.sub(r"0x\w+|(?<= )/[\w./+-]+(?=$|:)", paint, line) for line in lines]

    return form


def wrapped(lines, random):
    width = random.choice([w for w in (80, 100, 120) if w < max(map(len, lines))] or [200])
    return [line[i : i + width] for line in lines for i in range(0, len(line) or 1, width)]


def _with_prose(lines, random):
    starts = re.compile(r"Thread |TID |Traceback for|[* ] thread #")
    remark = ["```", "", PROSE, "```text"]
    return [new for line in lines for new in [*remark * bool(starts.match(line)), line]]


# They change lines, and may be followed by a prefix.
CONTENT = {
    "colours": _coloured("\x1b"),
    "colour-remnants": _coloured(""),
    "spelled-colours": _coloured("^["),
    "remarks": _at_frames(lambda line, _: [f"{line}   <--- stuck here"]),
    "arrows": _at_frames(lambda line, random: [f"{random.choice(['=>', '-->'])} {line.strip()}"]),
    "bar-before": _at_frames(lambda line, _: [BAR + line]),
    "bar-overwritten": _at_frames(lambda line, _: [f"\r{BAR}\r{line}"]),
    "bar-after": _at_frames(lambda line, _: [f"{line}\r{BAR}"]),
    "other-output": _at_frames(lambda line, _: [line, "INFO: GET /health 200 OK"], 0.1),
    "no-indentation": lambda lines, _: [line.strip() for line in lines],
    "double-spaced": lambda lines, _: [new for line in lines for new in (line, "")],
}
# They come last, and apply to whatever the lines have become.
OUTER = {
    "crlf": lambda lines, _: [f"{line}\r" for line in lines],
    "bom": lambda lines, _: ["\ufeff" + lines[0], *lines[1:]],
    "fenced": lambda lines, _: [PROSE, "```console", *lines, "```", "Any ideas?"],
    "quoted": lambda lines, _: [f"> {line}" for line in lines],
    "quoted-twice": lambda lines, _: [f"> > {line}" for line in lines],
    "details": lambda lines, _: ["<details><summary>Log</summary>", "", *lines, "</details>"],
    "backticks": lambda lines, _: [line and f"`{line}`" for line in lines],
    "indented": lambda lines, _: [f"    {line}" for line in lines],
    "padded": lambda lines, _: [line.ljust(150) for line in lines],
    "html": lambda lines, _: ["<pre>" + html.escape("\n".join(lines)) + "</pre>"],
}
ALONE = {
    "wrapped": wrapped,
    "wrapped-and-quoted": lambda lines, random: [f"> {x}" for x in wrapped(lines, random)],
    "wrapped-and-trimmed": lambda lines, random: [x.rstrip() for x in wrapped(lines, random)],
    "prose": _with_prose,
    "links": lambda lines, _: [
        re.sub(r"\w+\.(so|py)", r"[\g<0>](http://\g<0>/)", x) for x in lines
    ],
    "timestamps": lambda lines, _: prefixed(lines, "2025-10-29T11:25:58.123456789Z "),
    "cat-n": lambda lines, _: [f"{number:6}\t{line}" for number, line in enumerate(lines, 1)],
    "counted": lambda lines, _: [f"[{number}] {line}" for number, line in enumerate(lines, 80000)],
    "logging": lambda lines, _: prefixed(lines, "INFO:root:"),
    "escaped-underscores": lambda lines, _: [line.replace("_", "\\_") for line in lines],
    "html-breaks": lambda lines, _: ["<br>".join(lines)],
    "docker-json": lambda lines, _: [json.dumps({"log": f"{line}\n"}) for line in lines],
}


def _pager_inside(line, random):
    cut = random.randrange(6, len(line) - 1)
    return [line[:cut] + random.choice(PAGERS) + random.choice(["", "c"]), line[cut:]]


def _cut_in_a_word(line, random):
    cut = random.choice([m.end() for m in re.finditer(r"\w(?=\w{3})", line[8:])]) + 8
    return [line[:cut], line[cut:]]


def _continued(line, _):
    return re.sub(r"(, | )(?=at \S+$|from \S+$|\w+=)", r"\1\n    ", line).split("\n")


def _strays(lines, random):
    """After each backtrace, someone walks up and down it, and may trim the commands off."""
    result, stack = [], []
    for line in lines:
        if stack and not line.startswith("#"):
            commands = ["(gdb) up"] * random.randrange(2)
            for frame in stack[1:3]:
                result += [*commands, frame, "27\tin pthread_rwlock_wrlock.c"]
            result += ["(gdb) down", stack[1], "(gdb) ", stack[0]] * len(commands)
        stack = [*stack, line] if line.startswith("#") else []
        result.append(line)
    return result


GDB = {
    "pager": _at_frames(lambda line, random: [random.choice(PAGERS), line]),
    "pager-before": _at_frames(lambda line, random: [random.choice(PAGERS) + line]),
    "pager-after": _at_frames(lambda line, random: [line + random.choice(PAGERS)]),
    "pager-inside": _at_frames(_pager_inside),
    "cut-anywhere": _at_frames(_cut_in_a_word),
    "continued": _at_frames(_continued, 0.6),
    "pager-in-continued": _at_frames(
        lambda x, _: f"\n{PAGERS[0]}\n".join(_continued(x, _)).split("\n")
    ),
    "word-wrapped": _at_frames(
        lambda line, random: textwrap.wrap(
            line, random.randrange(50, 90), break_long_words=False, break_on_hyphens=False
        )
    ),
    "single-spaced": lambda lines, _: [re.sub(" +", " ", line) for line in lines],
    "bold": _at_frames(lambda line, _: [f"**{line}**"]),
    "strays": _strays,
    "at-a-library": lambda lines, _: [line.replace(") from /", ") at /") for line in lines],
    "run-together": lambda lines, _: [" ".join(x for x in lines if not x.startswith("["))],
    "unknown-prefix": lambda lines, _: prefixed(lines, "job.cc(12) DEBUG >> "),
    "lwp-headers": lambda lines, _: [
        re.sub(r"Thread 0x\w+ \((LWP \d+)\)", r"\1", x) for x in lines
    ],
    "process-headers": lambda lines, _: [
        re.sub(r"Thread 0x\w+ \(LWP (\d+)\)", r"process \1", line) for line in lines
    ],
    "folders-hidden": lambda lines, _: [re.sub(r" from /\S+/", " from XXX/", x) for x in lines],
    "hashed-names": lambda lines, _: [
        re.sub(r"\?\?(?= \(\) from \S+libcuda)", "libcuda_" + "4be1" * 8, line) for line in lines
    ],
}
