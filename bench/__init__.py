"""Measures wakeline on the sandbox, beside a plain Bolt bot. Run it with `make bench`."""
