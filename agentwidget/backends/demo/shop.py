"""The demo's tools, on an in-memory SQLite database."""

from __future__ import annotations

import sqlite3
import weakref
from typing import Any

_ORDERS = [
    (1040, "Noor Haddad", "Desk lamp", "delivered", 34.5),
    (1041, "Mateo Rossi", "Mechanical keyboard", "shipped", 129.0),
    (1042, "Ada Nowak", "Wireless headphones", "delivered", 89.0),
    (1043, "Kenji Sato", "USB-C dock", "processing", 59.9),
    (1044, "Lena Fischer", "Monitor arm", "delivered", 74.0),
]


class ShopError(Exception):
    """A tool's own failure, which the agent reports."""


class Shop:
    """The demo's orders, and the tools that act on them."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.row_factory = sqlite3.Row
        self._db.execute(
            "CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer TEXT, item TEXT, "
            "status TEXT, total REAL, refunded REAL DEFAULT 0)"
        )
        self._db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, 0)", _ORDERS)

    def list_orders(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self._db.execute("SELECT * FROM orders")]

    def lookup_order(self, order_id: Any) -> dict[str, Any]:
        query = "SELECT * FROM orders WHERE order_id = ?"
        row = self._db.execute(query, [str(order_id)]).fetchone()
        if row is None:
            raise ShopError(f"There is no order {order_id}.")
        return dict(row)

    def refund_order(self, order_id: Any, amount: Any, reason: Any = "") -> dict[str, Any]:
        order = self.lookup_order(order_id)
        left = round(order["total"] - order["refunded"], 2)
        if type(amount) not in (int, float) or not 0.01 <= amount <= left:
            raise ShopError(f"The amount must be a number from 0.01 to {left:.2f}.")
        self._db.execute(
            "UPDATE orders SET refunded = round(refunded + ?, 2), status = ? WHERE order_id = ?",
            [amount, "refunded" if amount == left else "partly refunded", order["order_id"]],
        )
        return self.lookup_order(order_id) | {"amount": amount, "reason": reason}
