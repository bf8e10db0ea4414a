"""An MkDocs hook, which keeps a browser from breaking a line after a flag's hyphens."""

import re
from typing import Any

TAG_OR_FLAG = re.compile(r"<[^>]*>|(?<![\w-])(--[a-z][\w-]*)")


def on_page_content(html: str, **_: Any) -> str:
    return TAG_OR_FLAG.sub(lambda m: f'<span class="flag">{m[1]}</span>' if m[1] else m[0], html)
