"""torch.distributed over NCCL, HCCL and gloo: its watchdog, its checks and its store."""

from hangdog.model.events import Values
from hangdog.readers.logs.rules import Rule, compiled, fields

# [Rank 3], [PG 1 Rank 3], [PG 0 (default_pg) Rank 3], [PG ID 0 PG GUID 0(default_pg) Rank 3].
# The GUID is the same on every rank, and the ID is only local.
_WHO = (
    r"(?:\[(?:PG (?:ID \d{1,9} PG GUID )?(?P<group>\w{1,64}) ?(?:\([^)]{0,80}\))? ?)?"
    r"Rank (?P<member>\d{1,9})\]:? {0,3})?"
)
_COUNTS = (
    r"[Ll]ast enqueued (?:[NHX]CCL )?work: (?P<launched>-?\d{1,20}), "
    r"(?:last started (?:[NHX]CCL )?work: -?\d{1,20}, )?"
    r"last completed (?:[NHX]CCL )?work: (?P<completed>-?\d{1,20})"
)
_WORK = r"Work(?P<backend>[A-Z]CCL)\((?P<work>(?:SeqNum|OpType)=(?:[^()]|\(ms\)){1,240})"
_CUT = r"(?:…|\.\.\.)"  # where someone has shortened the line
_FINGERPRINT = r"Rank (?P<member>\d{1,9}) is running (?:inconsistent )?collective: "
_PEER = r"(?P<peer>\[[^\]\s]{1,80}\]:\d{1,5})"


def _read_work(values: Values) -> None:
    """Releases print different fields of the work, in different orders."""
    work = str(values.pop("work"))
    for pattern in (
        r"SeqNum=(?P<seq>\d{1,19})",
        r"OpType=(?P<op>\w{1,40})",
        r"NumelIn=(?P<numel_in>\d{1,19})",
        r"NumelOut=(?P<numel_out>\d{1,19})",
        r"Timeout\(ms\)=(?P<timeout_ms>\d{1,19})",
    ):
        values.update(fields(pattern, work) or {})


def _read_counts(values: Values) -> None:
    """A group that has run nothing prints -1, and some releases print that unsigned."""
    for name in ("launched", "completed"):
        count = values[name]
        values[name] = count if isinstance(count, int) and count > 0 else 0


def _read_call(values: Values) -> None:
    call = str(values["call"])
    values.update(fields(r"SequenceNumber=(?P<seq>\d{1,19})", call) or {})
    parts = compiled(r"OpType=(\w{1,40})|TensorShape=(\[[^\]]{0,80}\])|TensorDtypes=(\w{1,20})")
    values["call"] = " ".join("".join(part) for part in parts.findall(call))


RULES = (
    Rule(
        "collective-timeout",
        "collective operation timeout",
        _WHO + r"(?:Watchdog caught|[Cc]aught) collective operation timeout: {1,3}" + _WORK,
        _read_work,
    ),
    Rule(  # The same, where a wrap or a person has cut the line.
        "collective-timeout",
        "Timeout(ms)=",
        rf"(?:^|{_CUT})\s{{0,8}}" + _WORK + r"\)(?: ran\b|\s{0,8}$)",
        _read_work,
    ),
    Rule(
        "collective-timeout",
        "operation to complete",
        r"Timed out waiting (?P<timeout_ms>\d{1,12})ms for (?:recv|send) operation to complete",
        backend="gloo",
    ),
    Rule(
        "collective-status",
        "last enqueued",
        _WHO + rf"(?:(?:Exception \(either an error or timeout\)|failure|{_CUT}) "
        r"detected by watchdog at work(?: sequence id)?|Timeout at [NHX]CCL work)"
        r": (?P<seq>\d{1,19})(?:,| PG status:) " + _COUNTS,
        _read_counts,
    ),
    Rule(  # Another rank timed out, and this one tells how far it has come itself.
        "collective-status",
        "Last enqueued",
        _WHO + r"Received a (?:dump signal|global dump signal|global timeout)"
        r"(?: due to a collective timeout)?(?: from {1,2}"
        r"(?:rank (?P<reporter>\d{1,9})|(?P<own>this) local rank))?.{0,160}?" + _COUNTS,
        _read_counts,
    ),
    Rule(  # The watchdog is the first to see its own rank's CUDA error.
        "crash",
        "with exception: CUDA error",
        r"thread terminated with exception: (?P<reason>CUDA error: [\w -]{1,80})",
    ),
    Rule(
        "watchdog-stuck",
        "watchdog got stuck",
        _WHO + r"ProcessGroup[A-Z]CCL's watchdog got stuck for (?P<seconds>\d{1,9}) ?seconds",
    ),
    Rule(  # The same, in PyTorch 2.2.
        "watchdog-stuck",
        "Heartbeat monitor timed out!",
        _WHO + r"Heartbeat monitor timed out! Process will be terminated",
    ),
    Rule(  # For a paste that ends before the sides are named.
        "collective-mismatch",
        "Detected mismatch between",
        r"Error: Detected mismatch between collectives on ranks\.(?! Rank \d)",
        detail="PyTorch's own check failed",
    ),
    Rule(
        "collective-fingerprint",
        ("is running collective", "is running inconsistent collective"),
        _FINGERPRINT + r"CollectiveFingerPrint\((?P<call>(?:(?!Rank \d).){1,200})",
        _read_call,
    ),
    Rule(
        "collective-mismatch",
        "op.preamble.length",
        r"op\.preamble\.length <= op\.nbytes\. (?P<got>\d{1,19}) vs (?P<expected>\d{1,19})",
    ),
    Rule(
        "collective-mismatch",
        "DDP expects same model",
        r"DDP expects same model across all ranks, but (?P<detail>Rank \d{1,9} has \d{1,9} params, "
        r"while rank \d{1,9} has inconsistent \d{1,9} params)",
    ),
    Rule(
        "missing-ranks",
        "failed to pass monitoredBarrier",
        r"Ranks? (?P<ranks>\d[\d, ]{0,8000}?) failed to pass monitoredBarrier in \d",
        op="monitored_barrier",
    ),
    Rule(  # Only rank 0 knows who is missing.
        "missing-ranks",
        "successfully reached monitoredBarrier",
        r"Rank \d{1,9} successfully reached monitoredBarrier, but received errors",
        op="monitored_barrier",
    ),
    Rule(  # TORCH_NCCL_DESYNC_DEBUG's report.
        "missing-ranks",
        "but didn't join collective",
        r"\[(?P<ranks>\d[\d, ]{0,8000})\] finished collective #\d{1,19}, "
        r"but didn't join collective #(?P<seq>\d{1,19})",
    ),
    Rule(
        "peer-closed",
        ("Connection closed by peer [", "Read error ["),
        rf"(?:Connection closed by peer|Read error) {_PEER}",
    ),
    Rule(
        "peer-closed",
        "Failed to recv, got 0 bytes",
        r"Failed to recv, got 0 bytes\. Connection was likely closed\. Did the remote server",
        store=1,
    ),
    Rule(
        "connect-failed",
        "The client socket has timed out",
        r"The client socket has timed out after \d{1,12}m?s while trying to connect to "
        r"\((?P<peer>[^\s,]{1,255}), (?P<port>\d{1,5})\)",
        reason="timed out",
    ),
    Rule(
        "connect-failed",
        "The client socket has failed to connect to any",
        r"The client socket has failed to connect to any network address of "
        r"\((?P<peer>[^\s,]{1,255}), (?P<port>\d{1,5})\)",
        reason="no address answers",
    ),
    Rule(
        "connect-failed",
        "The server socket has failed to listen on any",
        r"Error: The server socket has failed to listen on any local network address\. \S",
        reason="the store cannot listen on its port",
    ),
    Rule(
        "connect-failed",
        ("api.RendezvousConnectionError", "api.RendezvousTimeoutError"),
        r"^torch\.distributed\.elastic\.rendezvous\.api\.Rendezvous(?:Connection|Timeout)Error",
        reason="torchrun's rendezvous failed",
    ),
    Rule(
        "connect-failed",
        "DistStoreError: ",
        r"DistStoreError: (?:wait timeout after \d|Socket Timeout)",
        reason="a rank never published its address in the store",
    ),
    Rule(
        "connect-failed",
        "clients joined",
        r"Timed out after \d{1,9} seconds waiting for clients\. "
        r"(?P<joined>\d{1,9})/(?P<size>\d{1,9}) clients joined",
    ),
    Rule(
        "connect-failed",
        "in store based barrier on rank",
        r"Timed out initializing process group in store based barrier on rank:? \d{1,9}, for key: "
        r"\S{1,80} \(world_size=(?P<size>\d{1,9}), (?:worker_count|num_workers_joined)="
        r"(?P<joined>\d{1,9})",
    ),
    Rule(
        "store-barrier",
        "Waiting in store based barrier",
        r"Waiting in store based barrier to initialize process group for .{1,160}?"
        r"\(world_size=(?P<size>\d{1,9}), (?:worker_count|num_workers_joined)=(?P<joined>\d{1,9})",
    ),
    Rule("store-barrier", "Completed store-based barrier", r"Completed store-based barrier for"),
    Rule(
        "connect-failed",
        "Gloo connectFullMesh failed",
        r"Gloo connectFullMesh failed with \[[^\]]{1,300}\] (?P<reason>.{1,80})",
    ),
    Rule(
        "connect-failed",
        "from [0] via c10d key-value store",
        r"\[\d{1,9}\] is setting up [NH]CCL communicator and retrieving \w{1,20} from \[0\] via "
        r"c10d key-value store by key '[^']{0,80}', but store->get\('[^']{0,80}'\) got error: "
        r"(?:Socket Timeout|wait timeout)",
        reason="the group's first rank never published the communicator's id",
    ),
    Rule(
        "input-timeout",
        "DataLoader timed out",
        r"Error: DataLoader timed out after (?P<seconds>[\d.]{1,12}) seconds",
        loader="DataLoader",
    ),
    Rule(
        "build-lock",
        "Waited on lock file",
        r"Waited on lock file \"(?P<path>[^\"]{1,400})\" for (?P<seconds>[\d.]{1,12}) seconds",
    ),
    Rule(
        "phase",
        "Building extension module",
        r"Building extension module \w{1,200}\.\.\.",
        name="building a PyTorch extension",
        activity="compiling",
    ),
    Rule(
        "phase",
        "Loading extension module",
        r"Loading extension module \w{1,200}\.\.\.",
        name="building a PyTorch extension",
        activity="compiling",
        finished=1,
    ),
)
