"""An agent that takes any file and gives back any, however it is named. Kernels run this too."""

from agentwidget import events
from agentwidget.backends.base import Address, Agent
from agentwidget.conversation.file import File
from agentwidget.conversation.file_events import produced


class Studio:
    """`target` is for a session. Each answer has the next files that `give` was given."""

    def __init__(self, refusal=None):
        self._answers = []
        agent = Agent(backend=self, name="studio", kind="Test", refuses_file=lambda _: refusal)
        self.target = Address("studio", lambda _: agent, in_kernel=True)

    def give(self, *files):
        """Each is a name, a MIME type and bytes."""
        self._answers.append([File.of(*file) for file in files])

    def run(self, request):
        yield events.Sending()
        yield events.TextDelta(f"Got {len(request.files)}.")
        for file in self._answers.pop(0) if self._answers else ():
            yield from produced(file)
