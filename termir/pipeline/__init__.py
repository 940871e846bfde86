"""Passes by name, rules from files, and pipelines of both."""
