"""How rules run on tensor programs: the sweeps over blocks and modules, and the `ctx` they give."""
