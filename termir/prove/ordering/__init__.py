"""What can be said of a set of rules as a whole: termination, and critical pairs."""
