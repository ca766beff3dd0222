"""Takes the prefixes of launchers and loggers off a line, and reads who wrote it and when."""

import re
from datetime import date
from functools import lru_cache

import msgspec

from hangdog.readers.lines import Line
from hangdog.readers.markup import without_colours
from hangdog.readers.names import rank_in_name

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = "|".join(_MONTHS)
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)"
_NAME = r"[A-Za-z][\w.-]{0,99}"

_FORMS = (
    r"\[rank(?P<rank>\d{1,7})\]:",  # torch.distributed
    r"\[(?:default|trainer|worker)(?P<local>\d{1,4})\]:",  # torchrun --tee
    r"\[\d{1,9},(?P<mpi>\d{1,7})\] ?<std(?:out|err)>:",  # mpirun --tag-output
    r"\[(?P<mpich>\d{1,4})\](?= |$)",  # mpiexec -prepend-rank
    r"\[\d{5,9}\](?= )|\d{1,9}(?:\t|:(?=[#\[(A-Za-z]))",  # line numbers: a viewer, cat -n, grep -n
    rf"{_LEVEL}:[a-z_][\w.]{{0,99}}:",  # Python's logging
    r" {0,6}(?P<task>\d{1,7}):(?= |$)",  # srun -l
    # vLLM and Ray
    r"\((?P<title>[A-Za-z][^()\n]{0,99}?),? pid=(?P<pid>\d{1,9})(?:, ip=(?P<ip>[\w.:-]{1,99}))?\)",
    r"\(pid=(?P<ray>\d{1,9})(?:, ip=(?P<ray_ip>[\w.:-]{1,99}))?\)",
    rf"{_LEVEL} \d\d-\d\d {_CLOCK}(?: \[?[\w./-]{{1,99}}:\d{{1,6}}\])?",  # vLLM
    rf"\[{_STAMP}(?P<axes>(?: [A-Z_]{{2,8}}\d{{1,6}}){{0,6}})\]",  # SGLang
    # glog, as PyTorch and absl write it
    rf"\[?[IWEF]\d{{3,4}} {_CLOCK} +(?:\d{{1,20}} )?[\w./-]{{1,200}}:\d{{1,6}}\]",
    # journald and syslog
    rf" {{0,8}}(?:(?:{_MONTH}) [ \d]\d {_CLOCK}|{_STAMP}) (?P<host>[\w.-]{{1,99}}) "
    r"(?:[\w./@:-]{1,99}\[(?P<unit>\d{1,9})\]|kernel):",
    rf"{_STAMP}(?: std(?:out|err) [FP])?(?= |$)",  # kubectl --timestamps, container runtimes
    rf"\[pod/(?P<pod>{_NAME})/{_NAME}\]",  # kubectl --prefix
    rf"(?P<service>{_NAME}(?:[-_]\d{{1,4}} {{1,40}}| {{2,40}}))\|(?= |$)",  # docker compose
    # pdsh, whose host names are told from other words only by their usual shapes
    r"(?P<shell>(?:node|host|worker|gpu|nid|dgx|compute|ip)-?\d[a-z\d.-]{0,60}"
    r"|\d{1,3}(?:\.\d{1,3}){3}):(?= |$)",
)
_PREFIX = re.compile(rf" {{0,8}}(?:(?:{'|'.join(_FORMS)}) ?){{1,8}}")
# tqdm leaves its line open, so that whatever is printed next follows the bar.
_BAR = re.compile(
    r"[^#|\n]{0,80}?(?:\d%[ \w]{0,12}\|(?:[^|]{0,300}\|)? ?\S{1,40}|\dit) \[[^\]]{0,200}\] {0,200}"
)
_TIME = re.compile(
    rf"(?:(?:(\d{{4}})[-/])?(\d\d)[-/](\d\d)|[IWEF](\d\d?)(\d\d)|({_MONTH}) ([ \d]\d))"
    rf"[T ]({_CLOCK})(?:([+-]\d\d):?(\d\d))?"
)
_REPEATS = re.compile(r" ?\[repeated (\d{1,9})x across cluster\].*")
_EPOCH = date(1970, 1, 1).toordinal()


class _DockerEntry(msgspec.Struct):
    log: str
    time: str = ""


def has_prefix(text: str) -> bool:
    return bool(_PREFIX.match(text))


def parse_line(raw: str, source: str | None = None, number: int | None = None) -> Line:
    if raw.startswith("#") and "[" not in raw and "\x1b" not in raw:  # most frames
        return Line(raw.rstrip(), source=source, number=number)
    text = without_colours(_unwrapped(raw) if raw.startswith('{"log":') else raw).rstrip()
    line = Line(text, source=source, number=number)
    _take_prefix(line)
    if ("%" in text or "it [" in text) and (bar := _BAR.match(line.text)):
        # A bar with nothing after it is a line in its own right.
        line.text = line.text[bar.end() :] or line.text
        _take_prefix(line)
    if "[repeated " in text and (folded := _REPEATS.search(line.text)):
        line.text, line.repeats = line.text[: folded.start()], int(folded[1]) + 1
    return line


def _unwrapped(raw: str) -> str:
    """A line of Docker's own log file."""
    try:
        entry = msgspec.json.decode(raw, type=_DockerEntry)
    except (msgspec.DecodeError, RecursionError):
        return raw
    return f"{entry.time} {entry.log}" if entry.time else entry.log


def _take_prefix(line: Line) -> None:
    if found := _PREFIX.match(line.text):
        line.prefix += found[0]
        line.text = line.text[found.end() :]
        line.rank, line.host, line.pid, line.writer = _writer(found.groups())
        line.time = _time(line.prefix)


@lru_cache(maxsize=16384)
def _writer(groups: tuple[str | None, ...]) -> tuple[int | None, str | None, int | None, str]:
    seen = {name: groups[i - 1] or "" for name, i in _PREFIX.groupindex.items()}
    host = seen["ip"] or seen["ray_ip"] or seen["pod"] or seen["host"] or seen["shell"]
    pid = seen["pid"] or seen["ray"] or seen["unit"]
    rank = int(seen["rank"]) if seen["rank"] else rank_in_name(seen["title"] or seen["axes"])
    launchers = [number for number in map(seen.get, ("mpi", "mpich", "task", "local")) if number]
    # With torchrun under srun, neither of the two numbers is the global rank.
    if rank is None and len(launchers) == 1:
        rank = int(launchers[0])
    # The logger's part comes last: the later lines of one message lack it.
    writer = "".join(f"{name}={v.strip()};" for name, v in seen.items() if v and name != "axes")
    return rank, host or None, int(pid) if pid else None, writer + seen["axes"]


def _time(prefix: str) -> float | None:
    found = _TIME.search(prefix) if len(prefix) > 12 else None
    if not found:
        return None
    year, month, day, glog_month, glog_day, month_name, name_day, clock, zone, part = found.groups()
    number = _MONTHS.index(month_name) + 1 if month_name else int(month or glog_month)
    midnight = _midnight(year, number, day or glog_day or name_day)
    if midnight is None:
        return None
    seconds = int(clock[:2]) * 3600 + int(clock[3:5]) * 60 + float(clock[6:].replace(",", "."))
    return midnight + seconds - (int(zone) * 3600 + int(zone[0] + part) * 60 if zone else 0)


@lru_cache(maxsize=1024)
def _midnight(year: str | None, month: int, day: str) -> int | None:
    """A date with no year is the latest such date that has come."""
    today = date.today()
    to_come = (month, int(day)) > (today.month, today.day + 1)
    try:
        when = date(int(year) if year else today.year - to_come, month, int(day))
    except ValueError:
        return None
    return (when.toordinal() - _EPOCH) * 86400
