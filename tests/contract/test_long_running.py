import pytest

from agentwidget import AgentError

from .tape import replays

FOLDER = "long-running"
TIDE = "High tide is at 14:05."


def cut_after(recording, frames):
    recording.answer = "".join(f"{frame}\n\n" for frame in recording.answer.split("\n\n")[:frames])
    recording.is_cut = True


@replays(FOLDER, "agent-info probe-retrieve background-stream")
def test_a_streamed_background_run(tape, connect):
    turn = connect().ask("time")
    assert (turn.text, turn.tool_calls[0].output) == (TIDE, "high at 14:05")
    assert (turn.trace_id, turn.unknown_events) == ("tr-1652205e442b272987ebd30bb4af2fba", [])
    tape.assert_sent_as_recorded("input", "stream", "background")


@replays(FOLDER, "probe-retrieve background background-pending background-done")
def test_a_polled_background_run(tape, connect):
    turn = connect(mode="background").ask("late")
    assert (turn.text, turn.trace_id) == ("first second", "tr-9def6cc0803312276cf71b480e512060")
    tape.assert_sent_as_recorded("input", "stream", "background")


@replays(
    FOLDER,
    "probe-retrieve background retrieve",
    "probe-retrieve background crash-retrieve",
    "probe-retrieve background background-custom-outputs",
)
def test_a_stored_answer(tape, connect):
    texts = {"retrieve": TIDE, "crash-retrieve": "Starting.\n\nPicked up again."}
    turn = connect(mode="background").ask("late")
    assert turn.text == texts.get(tape.recordings[-1].name, "Echoed.")


@replays(FOLDER, "probe-retrieve background background-then-stream")
def test_a_run_begun_without_streaming_yields_finished_items(connect):
    assert connect().ask("late").text == "first second"


@replays(FOLDER, "probe-retrieve reconnect-1 reconnect-2")
def test_a_cut_stream_is_rejoined(connect):
    assert connect().ask("slow").text == "Starting.\n\nw0 w1 w2 w3 w4 w5 "


@replays(
    FOLDER,
    "probe-retrieve background-stream retrieve-after-0",
    "probe-retrieve background-stream retrieve-after-2",
)
def test_no_event_counts_twice(tape, connect):
    cut_after(tape.recordings[1], int(tape.recordings[2].name[-1]) + 1)
    turn = connect().ask("time")
    assert (turn.text, [call.output for call in turn.tool_calls]) == (TIDE, ["high at 14:05"])


@replays(FOLDER, "probe-retrieve crash-1 crash-2 foreground-stream")
def test_a_resumed_attempt_drops_unfinished_text_and_moves_the_conversation(tape, connect):
    session = connect(session_id="c1")
    assert session.ask("slow").text == "Starting.\n\nPicked up again."
    assert session.ask("hello").text == "Cześć, świecie!"
    contexts = [sent["context"]["conversation_id"] for sent, _ in tape.posts]
    assert contexts == ["c1", "c1::attempt-2"]


@replays(FOLDER, "probe-retrieve fail", "probe-retrieve background fail-retrieve")
def test_a_failure(tape, connect):
    is_streamed = bool(tape.recordings[1].events)
    with pytest.raises(AgentError, match="scripted agent failure") as caught:
        connect(mode="stream" if is_streamed else "background").ask("fail")
    assert caught.value.turn.text == ("Half an " if is_streamed else "")


@replays(
    FOLDER,
    "nodb-probe-retrieve foreground-stream",
    "probe-retrieve nodb-background",
    "probe-retrieve nodb-background-stream",
)
def test_a_server_that_ignores_background(connect):
    assert connect().ask("hello").text == "Cześć, świecie!"
