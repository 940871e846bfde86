"""Running a rule's Python on stand-ins, which record what it asks of them."""
