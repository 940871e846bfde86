"""Passes over functions: their normal forms, conventions, inlining, lifting and CPS."""
