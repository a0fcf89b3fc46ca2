"""What a reader of the conversation can see, as plain data to compare."""

from agentwidget import ToolCall


def snapshot(session):
    return [
        (turn.prompt, turn.status, turn.error, turn.usage, turn.unknown_events, _parts(turn))
        for turn in session.turns
    ]


def _parts(turn):
    return [
        (part.name, part.arguments, part.output, part.decision, part.decided_by)
        if isinstance(part, ToolCall)
        else (part.kind, part.text)
        for part in turn.parts
    ]
