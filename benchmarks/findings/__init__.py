"""Faults in other tools, a script for each. See README.md here."""
