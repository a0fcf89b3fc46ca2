"""Tells a secret by the name that it goes under: a header, a query parameter or a field."""

import re

SECRET_NAME = re.compile(
    r"(auth|authorization|token|key|cookie|sig)$|secret|passw|credential", re.IGNORECASE
)
HIDDEN = "[hidden]"
