"""A shop's support agent: a real LangGraph agent with real tools, whose model reads a script."""

import base64
import io
import json
import re
import time
import uuid

import mlflow
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from tests.standins.langgraph_template import ScriptedModel

_ORDERS = {
    1042: {"customer": "Noor Haddad", "item": "Wireless headphones", "total": 89.0},
    1057: {"customer": "Mateo Rossi", "item": "Desk lamp", "total": 34.5},
    1063: {"customer": "Lena Fischer", "item": "Monitor arm", "total": 74.0},
}
_REFUNDS = [
    {"reason": "Damaged in transit", "orders": 46, "refunded": 3120},
    {"reason": "Wrong item", "orders": 21, "refunded": 1485},
    {"reason": "Arrived late", "orders": 17, "refunded": 640},
]


def list_tickets(status: str):
    """The support tickets that have a status."""
    time.sleep(0.21)
    return "3 tickets, about orders 1042, 1057 and 1063"


def lookup_order(order_id: int):
    """Find an order."""
    time.sleep(0.38)
    return _ORDERS[order_id]


def search_policies(query: str):
    """Search the shop's policies."""
    with mlflow.start_span("policy_index", "RETRIEVER") as span:
        span.set_inputs({"query": query})
        time.sleep(0.32)
    return "Opened audio: 14 days"


def refund_order(order_id: int, amount: float, reason: str):
    """Send money back to the customer."""
    time.sleep(0.42)
    return {"order_id": order_id, "amount": amount, "customer": _ORDERS[order_id]["customer"]}


def refunds_by_reason(month: str):
    """A month's refunds, summed by reason."""
    time.sleep(0.46)
    return json.dumps(_REFUNDS)


def draw_chart(column: str):
    """Draw a column of the last result as bars."""
    figure = Figure(figsize=(7.5, 1.7), layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.15))
    axes = figure.subplots()
    reasons, values = ([row[name] for row in _REFUNDS] for name in ("reason", column))
    axes.bar_label(axes.barh(reasons, values, 0.6, color="#4c8dff"), fmt="${:,.0f}", padding=4)
    axes.set_title("Refunds in March", loc="left", fontsize=11, fontweight="bold")
    axes.set(xticks=[], frame_on=False, ylim=(2.5, -0.5))
    axes.tick_params(length=0)
    figure.savefig(svg := io.BytesIO(), format="svg")
    data = base64.b64encode(svg.getvalue()).decode()
    return [{"type": "image", "base64": data, "mime_type": "image/svg+xml"}]


class SupportModel(ScriptedModel):
    """A chat model that answers at a real one's pace, from a script in `dialogue`."""

    script: dict
    shop: None = None

    def _stream(self, messages, stop=None, run_manager=None, **options):
        asked = max(n for n, message in enumerate(messages) if message.type == "human")
        answered = sum(message.type == "ai" for message in messages[asked:])
        text, *calls = self.script[messages[asked].text][answered]
        if "{" in text:  # The result is the last line: LangChain puts a note before an edited one.
            text = text.format_map(json.loads(messages[-1].text.splitlines()[-1]))
        time.sleep(0.3)
        for word in (words := re.findall(r"\s*\S+", text)):
            time.sleep(0.05)
            yield _chunk(word)
        read = 410 + sum(len(message.text) for message in messages) // 3
        written = len(words) + 24 * len(calls)
        yield _chunk(
            "",
            tool_calls=[{"id": f"call_{uuid.uuid4().hex}", "name": n, "args": a} for n, a in calls],
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )


def _chunk(text, **fields):
    return ChatGenerationChunk(message=AIMessageChunk(text, **fields))


def support_agent(script):
    gate = {
        "allowed_decisions": ["approve", "edit", "reject"],
        "description": "Sends money back to the customer. It cannot be undone.",
    }
    return create_agent(
        SupportModel(script=script, name="support-model"),
        [list_tickets, lookup_order, search_policies, refund_order, refunds_by_reason, draw_chart],
        middleware=[HumanInTheLoopMiddleware({"refund_order": gate})],
        checkpointer=InMemorySaver(),
    ).with_config(run_name="support-agent")
