"""Huawei Ascend: the errors of ACL and of HCCL, as torch_npu, MindSpore and CANN print them."""

from hangdog.readers.logs.rules import Rule

# The runtime's own faults, and its two timeouts among the errors of use.
_CODE = r"(?P<code>507\d{3}|107019|107020)\b"


def _before_a_code(*words: str) -> tuple[str, ...]:
    return tuple(word + digits for word in words for digits in ("507", "1070"))


RULES = (
    Rule(  # Prose names a code too, but with no such words of a logger before it.
        "ascend-error",
        _before_a_code("code:", "code: ", "code is ", "code ", "code=", "Code=", "Code:"),
        r"(?:Error\]?:|ERROR\b|Warning:|failed[,.:]|NPU (?:function )?(?:error|warning)[,:])"
        rf".{{0,240}}?[eE]rror ?[cC]ode(?: is |: ?|=| ){_CODE}",
    ),
    Rule(
        "ascend-error",
        _before_a_code("result = ", "ret = ", "ret=", "ret:", "ret: "),
        rf"(?:^|[,.] ?|(?:failed|error) )(?:runtime result|ret) ?[=:] ?{_CODE}",
        inner=1,
    ),
    Rule(
        "ascend-error",
        "reason=[aicpu exception]",
        r"execute failed, reason=\[aicpu exception\]",
        code=507018,
        inner=2,
    ),
    Rule(
        "ascend-error",
        "The aicpu execution is abnormal",
        r"\[Error\]: The aicpu execution is abnormal",
        code=507018,
        inner=3,
    ),
    Rule(
        "ascend-error",
        "model execute error, retCode",
        r"model execute error, retCode=0x91\b",
        code=507011,
        inner=1,
    ),
    Rule(
        "ascend-error",
        "hccl fftsplus task timeout",
        r"hccl fftsplus task timeout occurred during task execution, stream_id",
        code=507048,
        inner=2,
    ),
    Rule(  # torch_npu's last word names the device.
        "crash",
        ", RankID:",
        r"\(PID:(?P<pid>\d{1,9}), Device:(?P<device>-?\d{1,3}), RankID:(?P<rank>-?\d{1,9})\) "
        r"(?P<reason>ERR\d{5} [\w ]{1,60})",
    ),
    Rule(
        "hccl-error",
        "EI00",
        r"(?:^\s{0,16}|[\]:] |\w\()(?P<code>EI00\d\d)\)?: +"
        r"(?:\[PID: ?(?P<pid>\d{1,9})\]|\d{4}-\d\d-\d\d|[A-Z][a-z]{0,20} \w)",
    ),
    Rule(
        "hccl-tls-differs",
        'for config "tls" is invalid',
        r'Value \[?\w{1,20}\]? for config "tls" is invalid(?:.{0,200}?'
        r"enabled tls: ?(?P<enabled>[^;]{1,200});.{0,40}?"
        r"disabled tls: ?(?P<disabled>[^;]{1,200}))?",
    ),
    Rule(
        "hccl-tls-differs",
        "EI0016",
        r"EI0016\)?: (?!.{0,300}for config).{0,300}?\b(?i:tls).{0,80}?(?:inconsisten|mismatch)",
    ),
    Rule(
        "hccn-tls",
        "TLS SWITCH (",
        r"rs_ssl_init\(\d{1,9}\) ?: TLS SWITCH \((?P<switch>[01])\)",
    ),
    Rule(
        "input-timeout",
        "GetNext",
        r"(?:[Aa]icpu kernel execute failed|E\d{5}:).{0,240}?"
        r"(?:op_name=\S{0,80}GetNext|GetNext.{0,80}?time ?out)",
        loader="GetNext",
    ),
)
