"""NCCL's own output under NCCL_DEBUG, which PyTorch also quotes after "Last error:"."""

from hangdog.readers.logs.rules import Rule

# 192.0.2.1<4711>, node7<4711> or fe80::1%eth0<4711>.
_PEER = r"(?P<peer>[^\s<]{1,255})<\w{1,5}>"

RULES = (
    Rule(
        "communicator",
        ("Init START", "Init COMPLETE"),
        r"comm 0x\w{1,16} rank (?P<member>\d{1,9}) n[rR]anks (?P<size>\d{1,9}) "
        r".{0,160}?- Init (?P<stage>START|COMPLETE)",
    ),
    Rule(
        "peer-closed",
        "Connection closed by remote peer",
        rf"Connection closed by remote peer {_PEER}",
    ),
    Rule(
        "peer-closed",
        "Got completion ",
        rf"NET/IB ?: Got completion from peer {_PEER} "
        r"with (?:error |status=)(?P<status>\w{1,40})",
        reason="an InfiniBand transfer failed",
    ),
    Rule(
        "peer-closed",
        "remote process exited",
        r"(?:NCCL error(?: in)?: [^\n]{0,200}?|(?:NCCL_ERROR_REMOTE_ERROR|failure was|failed): "
        r"|NCCL (?:error|failure) \S{1,200} ')remote process exited",
    ),
    Rule(
        "peer-closed",
        "ncclRemoteError: A call failed",
        r"ncclRemoteError: A call failed possibly due to a network error or a remote process",
    ),
    Rule(  # A failure that it will retry is logged at level INFO, with other words.
        "connect-failed",
        ("onnect: Connect to ", "onnect: connect to ", "WARN Connect to ", "Net : Connect to "),
        rf"[Cc]onnect to {_PEER} (?:failed ?: |returned (?=[^,]{{1,60}}, exceeded))"
        r"(?P<reason>[A-Z][a-z ]{1,60}\b)",
    ),
    Rule(
        "connect-failed",
        "exceeded error retry count",
        r"[cC]onnect returned (?P<reason>[^,]{1,60}), exceeded error retry count",
    ),
    Rule(  # Some releases print only the chain of calls that returned the error.
        "connect-failed",
        "NCCL INFO bootstrap.cc:",
        r"NCCL INFO bootstrap\.cc:\d{1,6} -> 2\b",
        reason="a socket call failed in NCCL's bootstrap",
    ),
    Rule(
        "connect-failed",
        "interface found",
        r"(?:Bootstrap|NET/Socket) : (?P<reason>no (?:socket )?interface found)",
    ),
    Rule(
        "connect-failed",
        "Bootstrap Root : ",
        r"Bootstrap Root : (?P<reason>mismatch in (?:rank count|info) from procs"
        r"|rank \d{1,9} of \d{1,9} ranks has already checked in)",
    ),
    Rule(
        "connect-failed",
        "ibv_modify_qp failed",
        r"Call to (?P<reason>ibv_modify_qp failed with (?:error )?[\w ]{1,60})",
    ),
    Rule(
        "collective-mismatch",
        "message truncated : receiving",
        r"message truncated : receiving (?P<got>\d{1,19}) bytes instead of (?P<expected>\d{1,19})",
    ),
    Rule(
        "collective-mismatch",
        "collective mismatch error",
        r"collective mismatch error,? local ?[sS]ize (?P<got>\d{1,19}) "
        r"remote ?[sS]ize (?P<expected>\d{1,19})",
    ),
)
