"""The dynamic loader's two troubles with thread-local storage."""

from posixpath import normpath

from hangdog.model.events import Values
from hangdog.readers.logs.rules import Rule

_EDGE = r"\s:'\"`()"
_PATH = rf"(?<![^{_EDGE}])(?=[^{_EDGE}]{{0,500}}?\.so)(?P<path>[^{_EDGE}]{{1,500}})"


def _name_library(values: Values) -> None:
    """A wheel's library is named through its importer's folder, as in `pkg/sub/../../pkg.libs`."""
    values["path"] = path = normpath(str(values["path"]))
    values["library"] = path.rpartition("/")[2]


RULES = (
    Rule(  # The loader always names the library. Prose about the error does not.
        "static-tls",
        "in static TLS block",
        rf"{_PATH}: cannot allocate memory in static TLS block",
        _name_library,
    ),
    Rule(
        "static-tls",
        "any more object with static TLS",
        r"(?:Error|error while loading shared libraries|failed): (?:\S{1,400}: )?"
        r"dlopen: cannot load any more object with static TLS",
    ),
    Rule(
        "tls-race",
        "_dl_allocate_tls_init",
        r"dl-tls\.c: ?\d{1,6}: _dl_allocate_tls_init: Assertion"  # the loader's own check
        r"|\(_dl_allocate_tls_init\+0x\w{1,8}\)"  # backtrace_symbols, from a crash handler
        r"|\[ld-[\w.-]{1,40}\+0x\w{1,8}\] {1,4}_dl_allocate_tls_init\+0x"  # the JVM's
        r"|@ {1,12}0x\w{1,16} (?: {0,12}\S{1,12} {1,4})?_dl_allocate_tls_init\b",  # glog, Abseil
    ),
)
