"""A turn with what the current run has added to it. A `Request` has only what came before."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation.fold import Fold
from ...conversation.parts import Call
from ..base import Request

_NOT_HISTORY = ev.Signal | ev.Sending | ev.Traced


class TurnSoFar:
    """The session's own fold over a run's events, so the history is the same now as later.

    Attributes:
        events: Those not folded yet. Most runs end before any needs to be.
    """

    def __init__(self, request: Request) -> None:
        self.events: list[ev.Output] = []
        self._request = request
        self._earlier = list(request.turn.parts)
        self._stored: dict[str, bytes] = {}
        self._fold = Fold(request.turn.index, 0, ev.Asked(()), self._stored)
        self._is_delivered = False

    def request(self) -> Request:
        """The request for the next call of the model or the agent."""
        for event in self.events:
            if type(event) is ev.FileStored:
                self._stored[event.digest] = event.data
            if isinstance(event, _NOT_HISTORY) or self._is_about_earlier(event):
                continue
            if isinstance(event, ev.CallEvent):
                event = self._fold.keyed(event)
            self._fold.apply(event, 0)
        self.events.clear()
        turn, added = self._request.turn, self._fold.state()
        run, offset = turn.runs[-1], f"{len(turn.runs)}."
        # This fold numbers its calls from zero, as the turn's first run did.
        parts = (replace(p, key=offset + p.key) if isinstance(p, Call) else p for p in added.parts)
        if self._is_delivered:  # An approval for the server goes to it once.
            run = replace(run, decided=())
        self._is_delivered = True
        turn = replace(
            turn,
            parts=(*self._earlier, *parts),
            runs=(*turn.runs[:-1], run),
            backend_state=added.backend_state or turn.backend_state,
        )
        return dataclasses.replace(self._request, turn=turn)

    def _is_about_earlier(self, event: ev.Event) -> bool:
        """Whether it answers or repeats a call that waited when the run began."""
        if isinstance(event, ev.ToolReturned | ev.ToolCalled):
            for place, part in enumerate(self._earlier):
                if isinstance(part, Call) and part.id == event.id and not part.returned:
                    if isinstance(event, ev.ToolCalled):
                        return (event.name, event.arguments) == (part.name, part.arguments)
                    files = self._fold.files_of(event)
                    self._earlier[place] = replace(
                        part, output=event.output, files=files, returned=True
                    )
                    return True
        return False
