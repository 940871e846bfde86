"""termir against what TVM does with the corpus. Run it with `python -m tests.conformance`."""
