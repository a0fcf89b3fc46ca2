"""Makes a text safe to publish: no credential, and a placeholder for each name."""

from __future__ import annotations

import os
import re

from ..conversation.errors import AgentError
from ..conversation.secrets import HIDDEN, Secrets
from ..render.display import revealed
from ..workspace.identity import login_name

_TOKEN = re.compile(r"\beyJ[\w-]*\.[\w-]+\.[\w-]*|\bd(api|ose)[0-9a-f]{16,}(-\d)?|\bsk-[\w-]{16,}")
_PUBLIC = re.compile(
    r"invocations|responses|chat|stream|wait|background|demo|none|None|Authorization|max_tokens"
    r"|ResponsesAgent|/responses|(agent|llm)/v\d/\w+|(\w+/)?<[\w -]+>|httpx\[socks\]|mlflow>=[\d.]+"
    r"|(https?://)?(localhost|127\.0\.0\.1)(:\d+)?|socks5://|models:/|e\.g"
    r"|system\.ai(\.[\w.<>-]+)?"
)
"""What has the shape of a name, and is nobody's: our own words, and Databricks' models."""
_END = r"[^\s\"'`<>]*[^\s\"'`<>.,;:)]"
_SHAPES = {
    "name": r"(?<=[\s(=\[{]')[^\s'].*?(?='(?!\w))|(?<=[\s(=\[{]\")[^\s\"].*?(?=\"(?!\w))"
    r"|(?<=`)\w[\w-]*(?=`)",
    "url": rf"\b[a-zA-Z][\w+]*://{_END}",
    "user": r"[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*",
    "path": rf"(?:\b[A-Za-z]:|[\w.~:-]*)[/\\]{_END}",
    "address": r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\[?\b[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}\]?",
    "dotted": r"(?<![\w.-])(?=[\w.-]*[^\W\d])[\w-]+(?:\.[\w-]+)+(?![\w-]|\.?[\w.]*\(\))",
    "id": r"(?<![\w-])(?:\d{6,}|(?=[\w-]*\d)[\w-]{8,})(?![\w-])",
}
"""What may be a name although nobody told us of it: in quotes, a URL, a path, a table, an id."""
_TARGET_KIND = re.compile(r"(apps|endpoints|genie)/(.+)")
_CLOUD = re.compile(
    r"\.((cloud|gcp)\.databricks\.com|azuredatabricks\.net|databricksapps\.com)(?=[:/]|$)"
)


class Redactor:
    """A filter that hides credentials, and puts a placeholder such as `<agent>` for each name.

    With `show_names` it hides only credentials.
    """

    def __init__(self, *, show_names: bool) -> None:
        self.show_names = show_names
        self.secrets = Secrets()
        self.secrets.learn({**os.environ, "PWD": None})  # That one is a folder, not a password.
        self._placeholders: dict[str, str] = {}
        self._kinds: dict[str, str] = {}
        """What each name that was learned is, such as "agent"."""
        self.learn("path", os.path.expanduser("~"))  # noqa: PTH111 - Path.home() may raise.
        self.learn("profile", os.environ.get("DATABRICKS_CONFIG_PROFILE"))
        self.learn("login", login_name())

    def learn(self, kind: str, *names: object) -> None:
        """Note names that must be hidden even where they look like plain words."""
        for name in map(str, filter(None, names)):
            if len(name) > 1 and not _PUBLIC.fullmatch(name):
                self._kinds.setdefault(name, kind)

    def name(self, kind: str, name: str) -> str:
        """One name as the report shows it."""
        self.learn(kind, name)
        return self._plain(name) if self.show_names else self._placeholder(kind, name)

    def error(self, error: Exception) -> str:
        """An error's cause and fix, which may quote a server or a library."""
        if isinstance(error, AgentError):
            return self._text(str(error))
        return (
            f"Unexpected {type(error).__name__}: {self._text(str(error)).rstrip('.')}. If the "
            "versions step passed, this is a fault in agentwidget: please send us this report."
        )

    def _text(self, text: str) -> str:
        text = self._plain(text)
        if self.show_names:
            return text
        names = "|".join(map(re.escape, sorted(self._kinds, key=len, reverse=True))) or "(?!)"
        # A known name with a space in it comes first, or a shape would take only its first word.
        spaced = "|".join(re.escape(name) for name in self._kinds if " " in name) or "(?!)"
        shapes = {
            "kept": rf"<[\w -]+>|{re.escape(HIDDEN)}",
            "spaced": rf"(?i:{spaced})(?:{_END})?",
            **_SHAPES,
            "known": rf"(?<![^\W_])(?i:{names})(?![^\W_])",
        }
        pattern = "|".join(f"(?P<{kind}>{shape})" for kind, shape in shapes.items())
        return re.sub(pattern, self._replace, f" {text}")[1:]  # A quote counts after a space.

    def _replace(self, match: re.Match[str]) -> str:
        kind = match.lastgroup or "name"
        if kind == "kept":
            return match[0]
        return self._placeholder(
            kind if kind in ("url", "user", "path", "id") else "name", match[0]
        )

    def _plain(self, text: str) -> str:
        return " ".join(revealed(_TOKEN.sub(HIDDEN, self.secrets.hide_cut(text))).split())

    def _placeholder(self, kind: str, name: str) -> str:
        if _PUBLIC.fullmatch(name):
            return name
        if target := _TARGET_KIND.fullmatch(name):
            return f"{target[1]}/{self._placeholder('agent', target[2])}"
        key = name.casefold()
        # Numbered on first use, so that a reader meets <agent> before <agent-2>.
        if key not in self._placeholders:
            kind = next((k for known, k in self._kinds.items() if known.casefold() == key), kind)
            taken = sum(used.startswith(f"<{kind}") for used in self._placeholders.values())
            cloud = _CLOUD.search(key)
            number = f"-{taken + 1}" if taken else ""
            self._placeholders[key] = f"<{kind}{number}>{cloud[0] if cloud else ''}"
        return self._placeholders[key]
