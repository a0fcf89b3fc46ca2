"""One row's conversation, with an agent that all the rows share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..backends.base import Address, Agent
from ..backends.options import Options, changed
from ..conversation import events as ev
from ..conversation.errors import AgentError, FileError, UsageError
from ..conversation.file import File
from ..conversation.secrets import has_mark
from ..conversation.state import TurnState
from ..jobs import start_thread
from ..session import approvals
from ..session.controller import Controller
from ..session.restore import open_store
from ..session.turn import Turn
from ..session.turn_job import TurnJob
from ..transport.run_context import Stopped
from .checkpoint import Checkpoint, CheckpointLog, with_data


class Row:
    """One row's session. `keep` gets its checkpoints; if that raises, nothing is sent.

    `options` have no journal. `files` go with the first prompt, and `secrets` are spellings to
    hide besides its own.

    Attributes:
        prompts: Each is asked once the turn before it has completed. More may be added.
        last: The turn of the latest prompt that has begun, as `advance` left it.
    """

    def __init__(
        self,
        agent: Agent,
        options: Options,
        prompts: Sequence[str],
        *,
        files: Sequence[File] = (),
        secrets: Sequence[str] = (),
        earlier: Checkpoint | None = None,
        keep: Callable[[Checkpoint], None] | None = None,
    ) -> None:
        self.prompts = list(prompts)
        self._files = files
        self._options = options
        self._is_closed = False
        self._work: list[Callable[[], None]] = []
        borrowed = replace(agent, close=lambda: None, traces=None)
        address = Address(agent.name, lambda _: borrowed)
        restored = (
            changed(options, session_id=earlier.session_id, history=None) if earlier else options
        )
        store = open_store(address, restored)
        store.mask.secrets.add(secrets)
        stored = {file.digest: file.data for file in files}
        for entry in with_data(earlier.log if earlier else (), stored):
            store.conversation.apply(entry)
        store.mask.is_needed = earlier is not None and has_mark(earlier.log)
        self.session_id = store.header.session_id
        self._checkpoints = store.journal = CheckpointLog(store, files, keep) if keep else None
        self._controller = Controller(address, options, store, self._work.append)
        self._controller.recover(rejoin=False)
        turns = self.turns if earlier else []
        self.last, self._begun = turns[-1] if turns else None, len(turns)

    @property
    def turns(self) -> list[TurnState]:
        """A turn for each prompt that has begun. Only the last may have failed to leave."""
        own = [turn for turn in self._controller.snapshot().conversation.turns if turn.runs]
        return [turn for turn in own if turn.was_sent or turn is own[-1]]

    @property
    def reached_agent(self) -> bool:
        """False only if the agent has certainly not acted on any prompt."""
        return self._sent > 0

    @property
    def is_between_prompts(self) -> bool:
        is_completed = self.last is not None and self.last.status == "completed"
        return is_completed and self._begun < len(self.prompts)

    @property
    def can_go_on(self) -> bool:
        """A run lives on at the server, or a prompt or the policy's decisions have not left."""
        if (turn := self.last) is None:
            return False
        is_undelivered = turn.status == "interrupted" and not turn.runs[-1].sent
        return turn.can_rejoin or is_undelivered or not turn.was_sent or self.is_between_prompts

    def view(self, turn: TurnState) -> Turn:
        return Turn(turn, self._controller)

    def advance(
        self, *, on_this_thread: bool = False, on_rate_limit: Callable[[], None] = lambda: None
    ) -> AgentError | None:
        """Take the next step that cannot repeat anything, if there is one, and wait for it.

        The HTTP client waits and tries again by itself, but `on_rate_limit` tells the other rows.
        """
        try:
            job = self._start()
        except UsageError:
            if self._is_closed:
                raise Stopped from None
            raise
        if job is None:
            return None
        job.context.on_rate_limit = on_rate_limit
        work = self._work.pop()
        work() if on_this_thread else start_thread(work, "turn")
        job.join()
        self.last = self._controller.turn(job.turn)
        if self.is_between_prompts:  # Or a crash now would seem to cut the turn off.
            self.checkpoint()
        return job.error

    def close(self) -> None:
        """Stops the run, if it is still going."""
        self._is_closed = True
        self._controller.close()

    def checkpoint(self) -> None:
        """Give `keep` the row as it is now. Nothing waits for that, so it may fail."""
        if self._checkpoints:
            with self._controller.holding(), contextlib.suppress(FileError):
                self._checkpoints.save()

    @property
    def _sent(self) -> int:
        """How many prompts may have reached the agent."""
        return self._begun - (self.last is not None and not self.last.was_sent)

    def _start(self) -> TurnJob | None:
        if (turn := self.last) is None or not turn.was_sent or self.is_between_prompts:
            number = self._sent
            job = self._controller.ask(self.prompts[number], files=() if number else self._files)
            self._begun = number + 1
            return job
        if turn.can_rejoin:
            return self._controller.rejoin(turn.index)
        if not self.can_go_on:
            return None
        if turn.can_resend:
            return self._controller.retry(turn.index)
        pending = self._controller.secrets.reveal(self._controller.snapshot().conversation.pending)
        made = approvals.automatic(pending, self._options, set())
        decisions = {e.key: e.decision for e in made if isinstance(e, ev.Decided) and e.decision}
        if len(decisions) < len(pending):
            return None
        return self._controller.decide(decisions, "policy")
