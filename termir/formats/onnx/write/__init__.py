"""From a module to a model: `writer` runs the program, and each operator adds its nodes."""
