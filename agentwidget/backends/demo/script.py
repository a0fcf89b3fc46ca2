"""What the demo agent says and does."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Generator, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import Reject, Respond
from ...conversation.parts import Call, as_text
from ..base import Request
from .shop import Shop, ShopError

SUGGESTIONS = ("Where is order 1041?", "Refund order 1042", "Show all orders")

_WORD_S = 0.012
_HELP = """I am a **scripted** support agent, so I only know this shop's orders, 1040 to 1044. Try:

- `Where is order 1041?` runs a lookup straight away.
- `Refund order 1042` waits for you to approve, edit or reject the refund.
- `Refund $20 of order 1040 and 1044` asks about two calls at once.
- `Show all orders` shows what the refunds changed.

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
        if wants_refund and order_ids:
            yield from self._propose_refunds(order_ids, amount)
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
            return f"I did **not** refund order {order_id}." + (f" Reason: {reason}" * bool(reason))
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
        for word in re.findall(r"\s*\S+", text):
            self._request.context.sleep(_WORD_S)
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
