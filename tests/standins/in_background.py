"""Runs a blocking call on a thread, as a second cell or the widget would."""

import threading
from concurrent.futures import Future

from .loopback import wait_until


def in_background(function, *arguments):
    future = Future()

    def work():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def held(session):
    """Asks for the scene that stops in mid-answer, and returns once it has."""
    before = len(session.turns)
    answer = in_background(session.ask, "hold")
    wait_until(lambda: [turn.text for turn in session.turns[before:]] == ["Before "])
    return answer
