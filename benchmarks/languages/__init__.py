"""The languages of Ruler's rules. That of its 32-bit vectors is examples/peephole.py."""
