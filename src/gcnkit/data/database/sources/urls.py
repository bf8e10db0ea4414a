"""Database URLs, and keeping their passwords out of sight."""

import os
import re
from typing import Any
from urllib.parse import unquote, unquote_plus

HIDDEN = "***"
_URL = re.compile(r"(?!(https?|ftp|s3|gs|file)://)[a-z][\w+]+://", re.IGNORECASE)
# Up to the last @, as a password may hold one. A `Path` makes one slash of the two.
_USERS_PASSWORD = re.compile(r"^\s*[\w+:]{2,}:/{1,2}[^:/]*:(.*)@", re.DOTALL)
_QUERY_SECRET = re.compile(
    r"[?&;][\w.%-]*(?:pass|pwd|secret|token|key|credential|odbc_connect|dsn|conninfo)[\w.-]*="
    r"((?:[^&]|&(?![\w.-]+=))*)",
    re.IGNORECASE,
)


def as_url(source: Any) -> str | None:
    """The whole text of a URL, if the source is one."""
    if hasattr(source, "render_as_string"):
        return str(source.render_as_string(hide_password=False))
    return source.strip() if isinstance(source, str) and _URL.match(source.strip()) else None


def without_password(source: Any) -> str:
    """A URL with ``***`` for each secret in it. The path of a file stays as it is."""
    text = as_url(source) or (os.fspath(source) if isinstance(source, os.PathLike) else str(source))
    if not re.match(r"\s*[\w+:]{2,}:/", text):
        return text
    pieces = []
    shown_from = 0
    for start, end in sorted(_find_secrets(text)):
        if start >= shown_from:
            pieces += [text[shown_from:start], HIDDEN]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def hide_secrets(message: str, url: str) -> str:
    """A driver's message, without any secret of the URL that it repeats."""
    secrets = [url[start:end] for start, end in _find_secrets(url)]
    spellings = {spell(secret) for secret in secrets for spell in (str, unquote, unquote_plus)}
    for secret in sorted(spellings - {""}, key=len, reverse=True):
        message = message.replace(secret, HIDDEN)
    return message


def has_bare_at_sign(url: str) -> bool:
    """Whether the password has an @, after which the rest would be taken for the host."""
    match = _USERS_PASSWORD.match(re.split(r"\?[\w.-]+=", url)[0])
    return bool(match and "@" in match[1])


def _find_secrets(url: str) -> list[tuple[int, int]]:
    matches = [*_USERS_PASSWORD.finditer(url), *_QUERY_SECRET.finditer(url)]
    return [match.span(1) for match in matches]
