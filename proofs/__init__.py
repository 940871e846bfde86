"""The checked record of what is proved about the built-in rules."""
