"""Keeping secrets out of the audit."""

import re
from collections.abc import Collection
from typing import Any

from core.errors import MASK

_SHORTEST = 8  # Masking a shorter setting would blot out ordinary words.
_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token(?!s|iz)|authorization|cookie|credential"
    r"|(?:api|access|private|secret)[ _-]?key|signature)"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}|(?:^|[ _-])(?:auth|pass|pin|key)$", re.IGNORECASE)
# What stands before the secret is the first group that takes part, if any does.
_SECRET_TEXT = re.compile(
    r"(://)[^\s/@]{1,500}(?=@)"
    r"|(\b(?:Bearer|Basic) )(?=[a-z]*[0-9A-Z=._-])[\w.~+/=-]{12,}"
    rf"""|((?i:{_SECRET_WORD})s?["']? ?[:=] ?)"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|(?:(?:Bearer|Basic) )?[^\s&"']+)"""
    r"|([?&](?i:key|sig|code|auth)=)[^\s&#]+"
    r"|(hooks\.[\w.]{1,40}/|/(?:web)?hooks?(?:b2)?/)[^\s?#]+"
    r"|\b(?:xox[a-z]-|xapp-|gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|tvly-|AKIA|AIza)[\w-]{12,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*"
)


def masked(value: Any, known: Collection[str] = ()) -> Any:
    """JSON without what is named or shaped like a secret, or is one of the `known`."""
    match value:
        case str():
            for secret in known:
                value = value.replace(secret, MASK) if len(secret) >= _SHORTEST else value
            return _SECRET_TEXT.sub(lambda m: (m[m.lastindex] if m.lastindex else "") + MASK, value)
        case list():
            return [masked(item, known) for item in value]
        case dict():
            return {
                masked(name, known): MASK if _SECRET_NAME.search(name) else masked(item, known)
                for name, item in value.items()
            }
    return value
