"""From a model to a module: `graph` walks it, and `nodes` finds our operator for each node."""
