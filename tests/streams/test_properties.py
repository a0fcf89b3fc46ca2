"""Generated conversations, in every framing. Each seed is one conversation."""

import itertools
import json
import os
import random

import pytest

from .wire import (
    AGENT_SERVER,
    added,
    call,
    calls_of,
    chunk,
    completed,
    delta,
    done,
    message,
    piece,
    reasoning,
    result,
    thought,
)

SEEDS = range(int(os.environ.get("AGENTWIDGET_FUZZ_ROUNDS", "60")))
# Few words, so that messages often begin alike or repeat one another.
WORDS = ["Item", "2", "27", "is", "late.", "OK", "żółć", "😀", "a\u2028b", "<b>", "**x**", "日本語"]
IDS = ("stable", "placeholder", "missing", "changing")


def conversation(chance):
    """Steps of reasoning, text and a call, each step but the last ending in its call."""

    def text():
        words = chance.choices(WORDS, k=chance.randint(1, 8))
        return "".join(w + chance.choice([" ", " ", " ", "\n", "\n\n"]) for w in words).strip()

    count = chance.randint(1, 4)
    return [
        (chance.choice(["", text()]), text(), {"q": text()} if step + 1 < count else None)
        for step in range(count)
    ]


def pieces(text, chance):
    cuts = sorted({0, len(text), *chance.choices(range(len(text)), k=chance.randint(0, 12))})
    return [text[start:end] for start, end in itertools.pairwise(cuts)]


def as_responses(steps, chance, ids):
    fresh, positions = itertools.count(), itertools.count()
    announces, finishes = chance.random() < 0.5, chance.random() < 0.6

    def id_for(stable):
        changing = f"id-{next(fresh)}"
        return {"stable": stable, "placeholder": "fake", "missing": None}.get(ids, changing)

    for number, (thinks, says, arguments) in enumerate(steps):
        output = []
        for text, say, whole in [(thinks, thought, reasoning), (says, delta, message)]:
            if text:
                index = next(positions)
                place = {"output_index": index} if announces else {}
                name = f"item-{index}"
                yield from [added(whole("", id=id_for(name)), index)] * announces
                yield from (say(part, id_for(name), **place) for part in pieces(text, chance))
                yield from [done(whole(text, id=id_for(name)), **place)] * finishes
                output.append(whole(text, id=id_for(name)))
        if arguments:
            made = call(id_for(f"call-{number}"), "lookup", json.dumps(arguments))
            yield done(made)
            output.append(made)
        yield completed(*output)
        yield from [done(result("found", made["call_id"]))] if arguments else ()


def as_chat(steps, chance, ids):
    fresh = itertools.count()
    for number, (thinks, says, arguments) in enumerate(steps):
        if thinks and chance.random() < 0.5:
            says = f"<think>{thinks}</think>\n\n{says}"
        elif thinks:
            yield from (chunk(reasoning_content=part) for part in pieces(thinks, chance))
        yield from (chunk(content=part) for part in pieces(says, chance))
        if not arguments:
            yield chunk("stop")
            return
        id = {"placeholder": "fake", "missing": None}.get(ids, f"call-{number}")
        yield chunk(tool_calls=[piece(0, "", id, "lookup")])
        for part in pieces(json.dumps(arguments), chance):
            yield chunk(
                tool_calls=[piece(0, part, f"id-{next(fresh)}" if ids == "changing" else id)]
            )
        yield chunk("tool_calls")
        yield chunk(role="tool", tool_call_id=id, content="found")


def framed(events, chance, *, with_done):
    newline, space = chance.choice(["\n", "\r\n", "\r"]), chance.choice(["", " "])
    is_named, is_ascii, indent = (chance.random() < 0.4 for _ in range(3))
    lines = []
    for event in events:
        lines += [": ping", ""] * (chance.random() < 0.1)
        lines += [f"event: {event.get('type', 'chunk')}"] * is_named
        data = json.dumps(event, ensure_ascii=is_ascii, indent=1 if indent else None)
        lines += [*(f"data:{space}{line}" for line in data.split("\n")), ""]
    lines += ["data: [DONE]", ""] * with_done
    return ("\ufeff" * (chance.random() < 0.2) + newline.join(lines) + newline).encode()


def stream(protocol, ids, seed, with_done):
    chance = random.Random(seed)
    steps = conversation(chance)
    events = (as_chat if protocol == "chat" else as_responses)(steps, chance, ids)
    return steps, framed(events, chance, with_done=with_done), chance


def said(steps, kind):
    return "\n\n".join(step[kind] for step in steps if step[kind])


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("protocol", ["responses", "chat"])
def test_the_text_is_what_was_said(play, protocol, ids):
    for seed in SEEDS:
        steps, data, chance = stream(protocol, ids, seed, with_done=seed % 2)
        turn = play(protocol, *pieces(data, chance))
        assert (turn.status, turn.unknown_events) == ("completed", []), seed
        assert (turn.text, turn.reasoning) == (said(steps, 1), said(steps, 0)), seed
        assert calls_of(turn) == [("lookup", step[2]) for step in steps[:-1]], seed
        assert all(call.output == "found" for call in turn.tool_calls), seed


@pytest.mark.parametrize("framing", ["chunked", "length", "close"])
@pytest.mark.parametrize("protocol", ["responses", "chat"])
def test_a_cut_stream_never_completes_with_words_missing(play, canned, protocol, framing):
    """Where a cut looks like a clean end, a stream has one model call or is known to send DONE."""
    canned.framing, cuts = framing, 0
    canned.info = AGENT_SERVER if framing == "close" else None
    for seed in SEEDS[: len(SEEDS) // 6]:
        steps, data, chance = stream(protocol, IDS[seed % 4], seed, with_done=seed % 2)
        if framing == "close" and protocol == "chat" and len(steps) > 1:
            continue
        between_events = [at for at in range(len(data)) if data[at - 1 : at] in b"\r\n"]
        for canned.cut in chance.sample(range(len(data)), 10) + between_events[-10:]:
            turn, cuts = play(protocol, data), cuts + 1
            assert turn.status == "failed" or turn.text == said(steps, 1), (seed, canned.cut)
    assert cuts


@pytest.mark.parametrize("protocol", ["responses", "chat"])
def test_a_short_stream_cut_at_every_byte(play, canned, protocol):
    events = {"responses": [delta("It "), delta("is."), completed()]}
    events["chat"] = [chunk(content="It "), chunk(content="is."), chunk("stop")]
    data = b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events[protocol])
    canned.framing = "close"
    for canned.cut in range(len(data) + 1):
        turn = play(protocol, data)
        is_whole = canned.cut >= len(data.rstrip())
        assert (turn.status == "completed") == is_whole and "It is.".startswith(turn.text)
