"""Generators of well-typed programs, driven by dice that Hypothesis or a seed may roll."""
