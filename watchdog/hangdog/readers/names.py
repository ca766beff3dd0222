"""Ranks and hosts as process titles, headings and file names give them."""

import re

_PARALLEL = re.compile(r"(?<![A-Za-z])(DP|PP|TP)(\d{1,6})(?!\d)")
_RANK = re.compile(r"(?i)(?<![a-z])(?<!local.)(?:rank|tp|procid)[-_ .=:#]{0,2}(\d{1,7})(?!\d)")
# PyTorch's flight recorder, and PaddlePaddle's launcher.
_NUMBERED = re.compile(r"(?:trace_|workerlog\.)(\d{1,7})(?!\d)")
# Open MPI's --output-filename gives `rank.3`, and torchrun's --log-dir this.
_TORCHRUN = re.compile(r"attempt_\d+/(\d{1,7})/std(?:out|err)")
_HOST = re.compile(r"(?i)(?<![a-z])(?:node|host|nid|pod|dgx|machine)[-_]?\d{1,9}(?!\d)")
_HEADING = re.compile(
    r"(?i)[:\uff1a]\W{0,4}$|^[#=*$-]|^\W{0,4}(?:rank|node|tp)\W?\d+\W{0,4}$|stack|backtrace|\bcat "
)


def rank_in_title(title: str) -> int | None:
    """The rank in `sglang::scheduler_TP3` or `Worker_TP3`, where it is the global one."""
    numbers = {axis: int(number) for axis, number in _PARALLEL.findall(title)}
    tensor, data = numbers.get("TP"), numbers.get("DP", 0)
    # Later pipeline stages and replicas count from 0 again, and the title lacks their size.
    # Only SGLang counts on across replicas.
    if numbers.get("PP") or (data and ("Worker" in title or (tensor or 0) < data)):
        return None
    return tensor


def rank_in_name(name: str) -> int | None:
    """The rank in a file's name or a heading, if it names exactly one."""
    if "TP" in name and _PARALLEL.search(name):
        return rank_in_title(name)
    numbers = {int(number) for number in _RANK.findall(name) or _NUMBERED.findall(name)}
    return numbers.pop() if len(numbers) == 1 else None


def is_heading(text: str) -> bool:
    """Whether a line says whose stack is below it, and is not the program's own output."""
    if len(text) > 120 or not _HEADING.search(text):
        return False
    return rank_in_name(text) is not None or host_in_name(text) is not None


def host_in_name(name: str) -> str | None:
    found = _HOST.search(name)
    return found[0] if found else None


def place_of_file(path: str) -> tuple[int | None, str | None]:
    """The rank and host that a file's name gives, or else its folder's."""
    *_, folder, name = "", "", *path.split("/")
    host = host_in_name(name) or host_in_name(folder)
    if local := _TORCHRUN.search(path):
        return int(local[1]), host
    # `tp8.log` is a run on eight GPUs more often than it is rank 8's log.
    ranks = (rank_in_name(re.sub("(?i)tp", "", part)) for part in (name, folder))
    return next((rank for rank in ranks if rank is not None), None), host
