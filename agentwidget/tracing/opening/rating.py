"""Reads the feedback that people have left on a trace."""

from __future__ import annotations

from typing import Any

from ...conversation import events as ev
from ...conversation.parts import as_text
from ...transport.json_access import decoded, dig, items, text_at
from ..trace_data import TraceInfo

_OURS = ("user_feedback", "user_comment", "expected_response")
_VERDICTS = {
    **dict.fromkeys(("true", "yes", "up", "thumbs_up", "positive", "good"), True),
    **dict.fromkeys(("false", "no", "down", "thumbs_down", "negative", "bad"), False),
}


def rating_in(info: TraceInfo) -> ev.Rated | None:
    """The newest thumb, comment and correction. A judge's scores are no person's feedback."""
    fields: dict[str, Any] = {}
    found = sorted(filter(_is_a_persons, items(info.raw, "assessments")), key=_rank)
    for assessment in found:
        value = dig(assessment, "feedback", "value")
        if value is not None:
            verdict = _VERDICTS.get(str(value).lower())
            name = _name(assessment)
            said = value if name == "user_comment" else f"{name}: {as_text(value)}"
            words = [said if verdict is None else None, text_at(assessment, "rationale")]
            if verdict is not None:
                fields["value"] = verdict
            if comment := "\n".join(map(as_text, filter(None, words))):
                fields["comment"] = comment
        elif _name(assessment) == "expected_response":
            expected = dig(assessment, "expectation")
            value = dig(expected, "value") or decoded(dig(expected, "serialized_value", "value"))
            if value:
                fields["correction"] = as_text(value)
    if not fields:
        return None
    by = _author(found[-1])
    # Only their author may go on to change them.
    own = (each for each in found if _author(each) == by and _name(each) in _OURS)
    ids = {_name(each): id for each in own if (id := text_at(each, "assessment_id"))}
    return ev.Rated(**fields, by=by, trace_id=info.id, assessments=ids, saved=True)


def _is_a_persons(assessment: Any) -> bool:
    """Whether a person gave it. An app often logs theirs with MLflow's default source, "CODE"."""
    is_human = text_at(assessment, "source", "source_type") == "HUMAN"
    return (is_human or _name(assessment) in _OURS) and dig(assessment, "valid") is not False


def _rank(assessment: Any) -> tuple[bool, str]:
    return _name(assessment) in _OURS, text_at(assessment, "last_update_time") or ""


def _name(assessment: Any) -> str:
    return text_at(assessment, "assessment_name") or ""


def _author(assessment: Any) -> str:
    return text_at(assessment, "source", "source_id") or ""
