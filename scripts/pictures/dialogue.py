"""What is asked in the pictures, and the model's answers: each is a text, and then its calls."""

TICKETS = "Which tickets are still open?"
REFUND = "Refund order 1042, please"
TWO_REFUNDS = "Refund orders 1057 and 1063"
RETURN = "Can order 1042 still be returned?"
REPORT = "Why did we refund orders in March?"

_LOOKUP = ("lookup_order", {"order_id": 1042})
_OPEN_TICKETS = """Three customers are waiting for an answer:

| Order | Customer | Problem | Total |
|---|---|---|--:|
| 1042 | Noor Haddad | The headphones' case arrived cracked | $89.00 |
| 1057 | Mateo Rossi | The desk lamp never arrived | $34.50 |
| 1063 | Lena Fischer | Got the wrong monitor arm | $74.00 |

Noor has waited the longest, since **Monday**."""


def _refund(order_id, amount, reason):
    return "refund_order", {"order_id": order_id, "amount": amount, "reason": reason}


DEPLOYED = {
    TICKETS: [("", ("list_tickets", {"status": "open"})), (_OPEN_TICKETS,)],
    REFUND: [
        ("", _LOOKUP),
        (
            "Noor Haddad paid **$89.00** for headphones, and their case arrived cracked.",
            _refund(1042, 89.0, "Damaged in transit"),
        ),
        (
            "Done. I refunded **${amount:.2f}** to {customer} for order {order_id}. "
            "It should be back on the card in three to five days.",
        ),
    ],
    TWO_REFUNDS: [("", _refund(1057, 34.5, "Never arrived"), _refund(1063, 74.0, "Wrong item"))],
    RETURN: [
        ("", _LOOKUP),
        ("Yes. It was delivered 20 days ago, and it can be returned for 30 days.",),
    ],
    REPORT: [
        ("", ("refunds_by_reason", {"month": "March"})),
        ("", ("draw_chart", {"column": "refunded"})),
        ("Mostly for **damage in transit**: $3,120 of $5,245, or 59%.",),
    ],
}
STAGING = {
    RETURN: [
        ("", _LOOKUP),
        ("", ("search_policies", {"query": "returns"})),
        ("No. It was delivered 20 days ago, and opened headphones can be returned for 14 days.",),
    ]
}
"""The next version, which reads the policy before it answers."""
