"""Events, turns, decisions and errors: plain data, no I/O."""
