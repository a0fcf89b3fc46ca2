import asyncio

import pytest

from agentwidget import AgentError, Session


def test_an_unknown_option_suggests_the_nearest():
    with pytest.raises(TypeError, match="Did you mean 'custom_inputs'"):
        Session("demo", custom_input={})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "streaming"}, "stream, wait, background"),
        ({"protocol": "openai"}, "invocations, responses, chat"),
        ({"custom_inputs": "id=5"}, "must be a dict"),
        ({"custom_inputs": {"when": object()}}, "must be JSON"),
        ({"session_id": 7}, "must be text"),
        ({"tracking_uri": "localhost:5000"}, "no scheme"),
        ({"session_id": ""}, "is empty"),
        ({"policy": asyncio.sleep}, "plain function"),
        ({"policy": "approve"}, "must be a function"),
        ({"history": [{"role": "user"}]}, r"history\[0\]"),
        ({"workspace": "dev"}, "use profile="),
        ({"reconnect_timeout": float("nan")}, "0 or more"),
        ({"headers": {"Authorization": "Bearer private\nX: y"}}, "one line"),
    ],
)
def test_a_wrong_value_is_refused_at_once(options, message):
    with pytest.raises(AgentError, match=message) as caught:
        Session("demo", **options)
    assert "private" not in str(caught.value)


def test_a_wrong_setting_leaves_the_old_one(server, connect):
    session = connect(server.url, custom_inputs={"id": 1})
    with pytest.raises(AgentError, match="mode=None"):
        session.configure(custom_inputs={"id": 2}, mode=None)
    assert session.ask("custom").custom_outputs["custom_inputs"] == {"id": 1}
    session.configure(custom_inputs={"id": 3})
    assert session.ask("custom").custom_outputs["custom_inputs"] == {"id": 3}
