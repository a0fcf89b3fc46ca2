"""Files to the templates and to custom handlers."""

import pandas
import pytest

from agentwidget import errors
from agentwidget.conversation.file import File
from tests.standins.samples import PDF, PNG
from tests.standins.stage import TEMPLATES
from tests.streams.test_history_option import CHAT

FRAME = pandas.DataFrame({"price": [0.1, 2.5]})


@pytest.mark.parametrize("template", TEMPLATES)
def test_files_reach_a_template_and_are_recalled_from_it(start, connect, template):
    server = start(template)
    session = connect(server)
    sent = session.ask("Why?", files={"prices": FRAME, "image.png": PNG, "terms.pdf": PDF})
    session.ask("", files={"prices": FRAME})
    first, second = connect(server, session_id=session.session_id).turns
    assert (first.prompt, second.prompt) == ("Why?", "")
    assert [(f.name, f.data) for f in first.attachments] == [
        (f.name, f.data) for f in sent.attachments
    ]
    assert [file.name for file in second.attachments] == ["prices.csv"]


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("chat_ui", [True, False])
def test_history_with_parts_and_calls_reaches_a_template(start, connect, template, chat_ui):
    server = start(template, chat_ui=chat_ui)
    session = connect(server, history=CHAT)
    assert session.ask("hello").text == "You said: hello"
    held = str(server.handler.held(session.session_id))
    assert all(each in held for each in ("data:image/png;base64,", "lookup", "It is late."))


def test_a_raw_input_has_no_place_for_a_file(start, connect):
    inputs = []
    server = start(lambda run: inputs.append(run.input) or "Done")
    with pytest.raises(errors.UsageError, match=r"no place for table\.csv"):
        connect(server).ask("Why?", input={"n": 1}, files=[FRAME])
    session = connect(server, input=lambda prompt: {"question": prompt})
    with pytest.raises(errors.UsageError, match=r"no place for image\.png"):
        session.ask("Why?", files=[PNG])
    assert inputs == []
    session.ask("Why?", files=[FRAME])
    assert "0.1\n2.5" in inputs[0]["question"]


def test_a_picture_that_langgraphs_model_refuses_is_taken_out_of_its_state(start, connect):
    session = connect(start("langgraph"))
    with pytest.raises(errors.RunFailed):
        session.ask("Why?", files=[File.of("a.png", "image/png", PNG[:29] + b"\0" + PNG[30:])])
    assert session.ask("hello").text == "You said: hello"
