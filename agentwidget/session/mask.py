"""A conversation as its readers see it: the log keeps each secret, and they are shown none."""

from __future__ import annotations

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.conversation import Conversation
from ..conversation.errors import UsageError
from ..conversation.secrets import Secrets, has_mark
from ..conversation.state import ConversationState, TurnState


class Mask:
    """The hider of one conversation's secrets. It does nothing until the log holds one.

    `has_marks` says that the conversation comes from a file in which some were hidden.
    """

    def __init__(self, conversation: Conversation, *, has_marks: bool = False) -> None:
        self.secrets = Secrets()
        self.is_needed = has_marks
        self._conversation = conversation
        self._spellings = self.secrets.spellings
        self._checked = 0
        self._shown: dict[int, tuple[TurnState, TurnState]] = {}

    def turn(self, index: int) -> TurnState:
        turn = self._conversation.turn(index)
        return self._hidden(turn) if self._applies() else turn

    def state(self) -> ConversationState:
        state = self._conversation.state()
        if not self._applies():
            return state
        turns = tuple(map(self._hidden, state.turns))
        return replace(
            state,
            turns=turns,
            active=state.active and turns[state.active.index],
            instructions=self.secrets.hide(state.instructions),
        )

    def log(self, start: int = 0) -> list[ev.Entry]:
        """The log as it may be stored."""
        log = self._conversation.log[start:]
        return self.secrets.mark(log) if self._applies() else log

    def marked(self) -> ConversationState:
        """For data that may be sent again, from another conversation that knows the secrets."""
        return self.secrets.mark(self._conversation.state())

    def for_agent(self, index: int, *, may_lack: bool) -> ConversationState:
        """With its secrets back. Raises if a turn's latest run would act on one that is unknown."""
        state = self._conversation.state()
        if not (self.is_needed or has_mark(_acted_on(state, index))):
            return state
        self.is_needed, state = True, self.secrets.reveal(state)
        if not may_lack and has_mark(_acted_on(state, index)):
            raise UsageError(
                "This holds a secret that was hidden when it was saved, so nothing was sent. Pass "
                "the same URL, headers= and custom_inputs= again, or type the value in its place.",
                unsent=True,
            )
        return state

    def _applies(self) -> bool:
        if self._spellings is not self.secrets.spellings:
            self._spellings, self._checked = self.secrets.spellings, 0
            self._shown.clear()
        if self._spellings and not self.is_needed:
            unchecked = self._conversation.log[self._checked :]
            self._checked += len(unchecked)
            self.is_needed = self._holds_secret([event for _, _, event in unchecked])
        return self.is_needed

    def _holds_secret(self, events: list[ev.Event]) -> bool:
        # Nearly all are deltas, and one search of their joined text is far the faster.
        text = "".join(event.text for event in events if type(event) is ev.TextDelta)
        data = [text, *(event for event in events if type(event) is not ev.TextDelta)]
        return self.secrets.hide(data) is not data

    def _hidden(self, turn: TurnState) -> TurnState:
        known = self._shown.get(turn.index)
        if known is None or known[0] is not turn:
            known = self._shown[turn.index] = turn, self.secrets.hide(turn)
        return known[1]


def _acted_on(state: ConversationState, index: int) -> object:
    turn = state.turns[index]
    if decided := turn.calls_with(turn.runs[-1].decided):
        return [call.arguments if call.may_have_run else call.decision for call in decided]
    return turn.prompt, turn.attachments, turn.input, state.instructions
