"""Tells a secret by the name that it goes under: a header, a query parameter or a field."""

import re

HIDDEN = "[hidden]"

MAY_BE_SECRET = re.compile(
    r"auth(?!ors?$)|token|key(?!word)|secret|cookie|passw|credential|sig$", re.IGNORECASE
)
"""For hiding a value, where a miss is a leak."""

IS_SECRET = re.compile(r"(authorization|token|key|secret|cookie|password|sig)$", re.IGNORECASE)
"""For leaving a value out of a batch's fingerprint, where a false hit is a stale answer."""
