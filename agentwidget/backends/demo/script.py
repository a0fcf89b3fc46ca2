"""What the demo agent says and does."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Generator, Iterator, Sequence
from decimal import Decimal
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import Reject, Respond
from ...conversation.file import File
from ...conversation.file_events import produced
from ...conversation.parts import Call, as_text
from ..base import Request
from . import table_questions as questions
from .chart import bar_chart
from .shop import Shop, ShopError
from .table_questions import Question, Table

SUGGESTIONS = (
    "Where is order 1041?",
    "Refund order 1042",
    "Show all orders",
    "Chart the orders",
    "Ask about a table",
)

_WORD_S, _LONGEST_MESSAGE_S = 0.012, 1.2
_HELP = """I am a **scripted** support agent, so I only know this shop's orders, 1040 to 1044. Try:

- `Where is order 1041?` runs a lookup straight away.
- `Refund order 1042` waits for you to approve, edit or reject the refund.
- `Refund $20 of order 1040 and 1044` asks about two calls at once.
- `Show all orders` shows what the refunds changed, and `Chart the orders` draws them.
- Attach a table, and ask for a sum, an average or a chart of one of its columns.

To chat with an agent of your own:

```python
AgentChat("apps/my-agent")
```"""
_MONEY = re.compile(r"\$\s*(\d[\d,]*(?:\.\d+)?)|(\d[\d,]*(?:\.\d+)?)\s*(?:\$|dollars|usd)")


class DemoBackend:
    """The backend of the target "demo"."""

    def run(self, request: Request) -> Iterator[ev.Event]:
        script = _Script(request)
        yield ev.Sending()
        yield from script.resume() if request.decided else script.answer()


class _Script:
    """One run of the demo agent."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._shop = Shop()
        # Each conversation has its own shop, rebuilt from its refunds so that it survives a reload.
        for turn in (*request.earlier, request.turn):
            for call in turn.tool_calls:
                refunded = call.name == "refund_order" and call.returned and not call.failed
                if refunded and not isinstance(call.decision, Respond):
                    self._shop.refund_order(**call.arguments)

    def answer(self) -> Iterator[ev.Event]:
        prompt = self._request.turn.prompt.lower()
        money = _MONEY.search(prompt)
        amount = float((money[1] or money[2]).replace(",", "")) if money else None
        numbers = re.findall(r"\b\d{4,9}\b", _MONEY.sub("", prompt))
        order_ids = list(dict.fromkeys(map(int, numbers)))[:5]
        wants_refund = re.search(r"\b(refund|money back|reimburse)\b", prompt)
        wants_chart = bool(re.search(r"\b(chart|plot|graph|draw)\b", prompt))
        is_about_shop = re.search(r"\b(orders|refund|order \d+)\b", prompt)
        if (files := self._request.files) and not re.search(r"\border \d{4}", prompt):
            yield from self._answer_about(files, wants_chart=wants_chart)
        elif wants_refund and order_ids:
            yield from self._propose_refunds(order_ids, amount)
        elif re.search(r"\b(a table|csv|export|attach)\b", prompt):
            yield from self._offer_table()
        elif not is_about_shop and (table := self._earlier_table(wants_chart=wants_chart)):
            yield from self._answer_from(table, wants_chart=wants_chart)
        elif wants_chart:
            yield from self._chart_orders()
        elif wants_refund:
            yield from self._say("Which order should I refund? Try `Refund order 1042`.")
        elif order_ids:
            for order_id in order_ids:
                if order := (yield from self._use("lookup_order", order_id=order_id)):
                    yield from self._say(_describe(order))
        elif re.search(r"\b(orders|refunds|list|table)\b", prompt):
            yield from self._say(_table((yield from self._use("list_orders"))))
        else:
            yield from self._say(_HELP)

    def resume(self) -> Iterator[ev.Event]:
        outcomes = []
        for call in self._request.decided:
            outcomes.append((yield from self._carry_out(call)))
        yield from self._say("\n\n".join(outcomes))

    def _chart_orders(self) -> Iterator[ev.Event]:
        orders = yield from self._use("list_orders")
        bars = [(o["item"], Decimal(f"{o['total'] - o['refunded']:.2f}")) for o in orders]
        item, most = max(bars, key=lambda bar: bar[1])
        yield from produced(bar_chart("Sales after refunds", bars, "$"))
        total = sum(value for _, value in bars)
        yield from self._say(f"Sales come to **${total}**. {item} brings the most, at ${most}.")

    def _offer_table(self) -> Iterator[ev.Event]:
        orders = yield from self._use("list_orders")
        yield from self._say(
            "Attach a CSV file, or type `@` to pick a DataFrame, and I compute answers from its "
            "rows. Or ask about this one:"
        )
        yield from produced(questions.csv_file("orders.csv", orders))
        yield ev.Suggested(("What is the average total?", "Chart the total by status"))

    def _earlier_table(self, *, wants_chart: bool) -> Table | None:
        """The conversation's latest table, if the prompt asks something of it."""
        files = [f for turn in self._request.earlier for f in (*turn.attachments, *turn.artifacts)]
        table = next((Table(file) for file in reversed(files) if file.is_csv), None)
        return table if table and (wants_chart or table.question_in(self._request.prompt)) else None

    def _answer_about(self, files: Sequence[File], *, wants_chart: bool) -> Iterator[ev.Event]:
        for file in files:
            if file.is_csv and (table := Table(file)).columns:
                yield from self._answer_from(table, wants_chart=wants_chart)
            else:
                name = questions.plain(file.name)
                size = f"{file.mime_type}, {len(file.data):,} bytes"
                yield from self._say(f"I got {name} ({size}). With no model, I read only tables.")

    def _answer_from(self, table: Table, *, wants_chart: bool) -> Iterator[ev.Event]:
        question, file, id = table.question_in(self._request.prompt), table.file, _call_id()
        if wants_chart and table.rows:
            column = table.default_column
            question = question or Question("sum" if column else "count", column, None)
            question = question._replace(by=question.by or table.default_label)
        asked = (
            {name: value for name, value in question._asdict().items() if value} if question else {}
        )
        yield ev.ToolCalled(id, "query_table", {"file": file.name} | asked)
        if question:
            results = table.compute(question)
            yield ev.ToolReturned(id, {label or question.measure: str(v) for label, v in results})
            text = questions.answer_to(question, results)
            if wants_chart and results:
                title = questions.title_of(question)
                yield from produced(bar_chart(title[:1].upper() + title[1:], results))
        else:
            yield ev.ToolReturned(id, summary := table.summary())
            size = f"**{len(table.rows):,}** rows and {len(table.columns):,} columns"
            text = f"{questions.plain(file.name)} has {size}."
            if summary:
                text += (
                    f"\n\n{questions.markdown_table(list(summary[0]), map(dict.values, summary))}"
                )
        if file.note:
            text += f"\n\nThis covers only what I was sent. {questions.plain(file.note)}"
        yield from self._say(text)
        if (column := table.default_column) and not wants_chart:
            yield ev.Suggested(
                (f"What is the highest {column}?", f"Chart {column} by {table.default_label}")
            )

    def _propose_refunds(self, order_ids: list[int], amount: float | None) -> Iterator[ev.Event]:
        proposals = []
        for order_id in order_ids:
            if not (order := (yield from self._use("lookup_order", order_id=order_id))):
                continue
            left = round(order["total"] - order["refunded"], 2)
            yield from self._say(_describe(order) + ("" if left else " Nothing is left to refund."))
            if left:
                proposals.append(
                    {"order_id": order_id, "amount": left if amount is None else amount}
                )
        for proposal in proposals:
            yield ev.ApprovalRequested(
                _call_id(),
                "refund_order",
                proposal | {"reason": "Customer request"},
                ("approve", "edit", "reject", "respond"),
                "Sends money back to the customer. It cannot be undone.",
            )

    def _carry_out(self, call: Call) -> Generator[ev.Event, None, str]:
        order_id = call.proposed_arguments["order_id"]
        if isinstance(call.decision, Reject):
            reason = call.decision.reason
            yield ev.ToolReturned(call.id, f"Rejected: {reason or 'no reason given'}", failed=True)
            why = f" Reason: {reason}" if reason else ""
            return f"I did **not** refund order {order_id}.{why}"
        if isinstance(call.decision, Respond):
            answer = as_text(call.decision.message)
            yield ev.ToolReturned(call.id, answer)
            return f"I left order {order_id} as it is, and noted your answer: {answer}"
        try:
            order = self._shop.refund_order(**call.arguments)
        except (ShopError, TypeError) as error:
            yield ev.ToolReturned(call.id, str(error), failed=True)
            return f"The refund failed, and nothing changed. {error}"
        yield ev.ToolReturned(call.id, json.dumps(order))
        return (
            f"Refunded **${order['amount']:.2f}** to {order['customer']}. "
            f"Order {order['order_id']} is now *{order['status']}*."
        )

    def _use(self, tool: str, **arguments: Any) -> Generator[ev.Event, None, Any]:
        id = _call_id()
        yield ev.ToolCalled(id, tool, arguments)
        try:
            result = getattr(self._shop, tool)(**arguments)
        except ShopError as error:
            yield ev.ToolReturned(id, str(error), failed=True)
            yield from self._say(f"{error} The shop has orders 1040 to 1044.")
            return None
        yield ev.ToolReturned(id, json.dumps(result))
        return result

    def _say(self, text: str) -> Iterator[ev.Event]:
        words = re.findall(r"\s*\S+", text)
        for word in words:
            self._request.context.sleep(min(_WORD_S, _LONGEST_MESSAGE_S / len(words)))
            yield ev.TextDelta(word)
        yield ev.TextDone(text)


def _call_id() -> str:
    return f"call_{uuid.uuid4().hex[:8]}"


def _describe(order: dict[str, Any]) -> str:
    refunded = f" So far ${order['refunded']:.2f} has been refunded." if order["refunded"] else ""
    return (
        f"Order {order['order_id']} is **{order['status']}**: {order['item']} for "
        f"{order['customer']}, ${order['total']:.2f}.{refunded}"
    )


def _table(orders: list[dict[str, Any]]) -> str:
    row = "| {order_id} | {customer} | {item} | {status} | ${total:.2f} | ${refunded:.2f} |"
    head = "| Order | Customer | Item | Status | Total | Refunded |\n|---|---|---|---|--:|--:|"
    return "\n".join([f"The shop has {len(orders)} orders.\n", head, *map(row.format_map, orders)])
