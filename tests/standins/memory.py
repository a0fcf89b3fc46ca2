"""The memory of the stateful agent templates for AgentServer and LongRunningAgentServer."""

import itertools
import threading


def memory_key(custom_inputs, context):
    """The thread of a request. Custom inputs outrank the conversation's id."""
    named = custom_inputs or {}
    return (
        named.get("thread_id") or named.get("session_id") or (context or {}).get("conversation_id")
    )


def prompts_in(items):
    return [item["content"] for item in items if item.get("role") == "user"]


class Memory:
    """Responses items by thread. A request that names no thread is not remembered.

    trims: Drop history that is sent again, as the OpenAI template does. If false, keep all
        input, as the LangGraph template does, so that history which is sent again doubles.
    """

    def __init__(self, *, trims=True):
        self.trims = trims
        self.threads = {}
        self._lock = threading.Lock()

    def take_in(self, key, items):
        """Adds a request's input to its thread, and gives all that the thread now holds."""
        if key is None:
            return list(items)
        with self._lock:
            thread = self.threads.setdefault(str(key), [])
            thread += _news(items) if thread and self.trims else items
            return list(thread)

    def add(self, key, item):
        """Notes an item that the agent has finished."""
        if key is not None:
            with self._lock:
                self.threads.setdefault(str(key), []).append(item)

    def prompts(self):
        """The user's messages in each thread."""
        with self._lock:
            return {key: prompts_in(items) for key, items in self.threads.items()}


def _news(items):
    """The decisions at the end of the input, or else its last message."""
    decisions = list(itertools.takewhile(lambda item: "approve" in item, reversed(items)))
    return decisions[::-1] or items[-1:]
