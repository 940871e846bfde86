"""What an exported program says besides its computation, kept in the attributes of a module."""

from __future__ import annotations

from typing import NamedTuple

from termir.ir import Attrs, Constant, Module


class Weight(NamedTuple):
    name: str
    kind: str
    """"parameter", "frozen" for one without a gradient, "buffer", "transient" for one that is not
    in the state dict, or "constant"."""
    value: Constant
    is_read: bool
    """One that the program never read is kept. One that is no longer read has been folded away."""


class Dimension(NamedTuple):
    """A dynamic size, which is `scale * root + offset` for a root from `low` to `high`."""

    name: str
    low: int | None
    high: int | None
    example: int | None
    scale: int = 1
    offset: int = 0


class Leaf(NamedTuple):
    """An input or output. A literal one is no parameter or result of the function."""

    name: str
    is_literal: bool = False
    literal: object = None


class Convention(NamedTuple):
    """How the program is called. Each tree is a `TreeSpec` as JSON, or itself if it has no JSON."""

    inputs: tuple[Leaf, ...]
    outputs: tuple[Leaf, ...]
    input_tree: object
    output_tree: object
    argument_names: tuple[str, ...] | None
    guards: tuple[str, ...]
    state: tuple[Weight, ...] = ()
    """The weights that are written to, which are the last parameters."""
    written: tuple[str, ...] = ()
    """The inputs and weights whose new values are the last results."""


class Envelope(NamedTuple):
    weights: tuple[Weight, ...] = ()
    dimensions: tuple[Dimension, ...] = ()
    convention: Convention | None = None

    def attrs(self) -> Attrs:
        """Names are hints, which `termir equal` ignores."""
        return Attrs.of(dict(zip(_KEYS, self)))

    @staticmethod
    def of(module: Module) -> Envelope:
        weights, dimensions, fields = (module.attrs.get(key, ()) for key in _KEYS)
        convention = None
        if fields:
            plain = Convention(*fields)
            convention = plain._replace(
                inputs=tuple(map(Leaf._make, plain.inputs)),
                outputs=tuple(map(Leaf._make, plain.outputs)),
                state=tuple(map(Weight._make, plain.state)),
            )
        return Envelope(
            tuple(map(Weight._make, weights)), tuple(map(Dimension._make, dimensions)), convention
        )


_KEYS = ("torch.names", "torch.dimensions", "torch.convention")
