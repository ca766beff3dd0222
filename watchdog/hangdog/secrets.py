"""Masks credentials in command lines and log text, since reports get attached to public issues."""

import re
from collections.abc import Sequence
from functools import partial

MASK = "***"

# How the name of a secret ends. `--max-tokens`, `--tokenizer` and `--key-file` name none.
_ENDING = (
    r"(?:pass(?:word|wd|phrase|code)s?|secrets?|token|credentials?|authorization|cookie"
    r"|(?:api|access|secret|private|auth|account|license|master|ssh|encryption|signing)keys?"
    r"|(?<=[-_.])keys?|(?:require|store|key)pass|masterauth|bearer|(?:api|auth|access)[-_]tokens"
    r"|(?<![a-z])(?:pass|pwd?|auth|creds|dsn|jwt|pat|webhook)|(?<=[?&])(?:sig|key|code|signature)"
    r"|(?<=amz-)signature|(?<=goog-)signature)"
    r"(?:[-_](?:\d{1,3}|[a-z]|value|string|read|write|prod|dev|old|new))?"
)
_NAME = rf"(?i){_ENDING}$|passw(?:or)?d|secret|api[-_]?key"
# The patterns are compiled on first use, and most command lines need none of the long ones.
_HINT = r"(?i)pass|pw|secret|token|cred|auth|cookie|key|dsn|jwt|pat\b|webhook|sig|bearer|code="
_WORD = r"(?:[^\s&]|&(?![\w.-]{1,40}=|&|\s))+"  # up to the next field of a query
_VALUE = (
    rf"""(?:\[[^\]\n]{{0,999}}\]|\\?"[^"\n]*"?|'[^'\n]*'?|(?:(?:bearer|basic|token) +)?{_WORD})"""
)
_ASSIGNED = (
    rf"""(?i)({_ENDING}\\?["']?\]?[ \t]*(?:=|:(?!:))[ \t]*)(?!None\b|null\b|\*\*\*){_VALUE}"""
)
_OPTION = rf"(?i)((?<![\w-])--?[\w.-]{{0,60}}?{_ENDING}[ \t]+)(?!-){_VALUE}(?: +[^\s|&;<>-]\S*)*"
_URL_USER = r"(://[^\s/:@]{0,200}:)[^\s]{1,500}(?=@)|(://)[^\s/:@]{20,500}(?=@)"
# Go's MySQL driver and Oracle's JDBC have a password but no `://`.
_DSN_USER = r"(\w:)[^\s:@]{1,200}(?=@(?:tcp|unix)\()|(oracle:\w+:\w{1,99}/)[^\s@]{1,200}(?=@)"
_KNOWN_SHAPES = (
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{16,}|(?:sk|nvapi|glpat|xox[a-z])-[\w-]{12,}"
    r"|(?:gh[pousr]|github_pat)_\w{16,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,})"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w.-]+"
    r"|(?<=[Bb]earer )[\w.~+/=-]{6,}|(?<=hooks\.slack\.com/)\S+|(?<=/api/webhooks/)\S+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_SHAPE_HINTS = (
    *("hf_", "sk-", "nvapi-", "glpat-", "xox", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_"),
    *("AKIA", "ASIA", "AIza", "eyJ", "earer ", "hooks", "PRIVATE KEY"),
)

# Programs that take a password after an option whose name does not say so.
_PASSWORD_OPTIONS = {
    "curl": ("-u", "--user", "-U", "--proxy-user"),
    "docker": ("-p",),
    "mariadb": ("-p",),
    "mongosh": ("-p",),
    "mysql": ("-p",),
    "mysqldump": ("-p",),
    "redis-cli": ("-a",),
    "smbclient": ("-U", "--user"),
    "sshpass": ("-p",),
    "wandb": ("login",),
}


def is_secret_name(name: str) -> bool:
    """Whether a variable or an option of this name is likely to hold a credential."""
    return bool(re.search(_HINT, name) and re.search(_NAME, name))


def mask_text(text: str) -> str:
    if any(hint in text for hint in _SHAPE_HINTS):
        text = re.sub(_KNOWN_SHAPES, MASK, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_USER, rf"\1\2{MASK}", text)
    if "@tcp(" in text or "@unix(" in text or "oracle:" in text:
        text = re.sub(_DSN_USER, rf"\1\2{MASK}", text)
    if " " in text:
        text = _mask_scripts(text)
    if re.search(_HINT, text):
        if "=" in text or ":" in text:
            text = re.sub(_ASSIGNED, rf"\1{MASK}", text)
        if " " in text:
            text = re.sub(_OPTION, rf"\1{MASK}", text)
    return text


def _mask_scripts(text: str) -> str:
    """A whole command within one string, as after `sh -c` or in a log."""
    for program, options in _PASSWORD_OPTIONS.items():
        if f"{program} " in text:
            call = rf"(?<![\w-]){program} [^|;\n]{{0,2000}}"
            bundled = [f"-[a-zA-Z]{{1,8}}{o[1]}(?= )" for o in options if len(o) == 2]
            names = "|".join([*options, *bundled])
            value = rf"""( (?:{names})(?: +|=)?)(?:"[^"]*"|'[^']*'|[^\s-]\S*)"""
            text = re.sub(call, partial(_mask_values, value), text)
    return text


def _mask_values(pattern: str, call: re.Match[str]) -> str:
    return re.sub(pattern, rf"\1{MASK}", call[0])


def mask_command(command: Sequence[str]) -> list[str]:
    masked = []
    options: tuple[str, ...] = ()  # of the program named last, which `sudo` or `env` may precede
    hidden = 0  # how many values after the last option are secret
    for argument in command:
        name, equals, _ = argument.partition("=")
        is_option = argument.startswith("-")
        if hidden and not argument.startswith("--") and not (is_option and len(argument) == 2):
            masked.append(MASK)
            hidden -= 1
            continue
        hidden = 0
        if re.fullmatch(r"[\w.-]+", name) and (is_secret_name(name) or name in options):
            if equals:
                argument = f"{name}={MASK}"
            elif name.isupper() and "_" in name:  # as in `--env HF_TOKEN value`
                hidden = 1
            elif is_option or name in options:
                # `--api-key` takes a list in some servers.
                hidden = len(command) if "key" in name else 1
        elif argument[:2] in options:
            argument = argument[:2] + MASK
        elif is_option and argument[1:].isalpha() and f"-{argument[-1]}" in options:
            hidden = 1  # the last of several short options, as in `curl -sSu`
        options = _PASSWORD_OPTIONS.get(argument.rpartition("/")[2], options)
        masked.append(mask_text(argument))
    return masked
