"""The clean-ups that keep every bit: bindings, branches, beta reduction, folding and dead code."""
