"""Tensor programs for the passes to work on. Each adds layers until it has enough bindings."""

import numpy as np

import termir
from termir import BlockBuilder, Module, const, ops
from termir.analysis import def_use
from termir.ir import (
    DataflowBlock,
    DataflowVar,
    GlobalVar,
    SeqExpr,
    ShapeExpr,
    SizeVar,
    Tuple,
    TupleType,
    Var,
    VarBinding,
    let,
)
from termir.passes import with_operands

LENGTH, WIDTH, HEADS, HIDDEN = 4, 8, 2, 16

_PLACES = termir.parse(
    """
@I.ir_module
class Module:
    I.module_global_infos({
        "mesh": [R.device_mesh((2,), I.Range(0, 2))],
        "vdevice": [I.vdevice("llvm", 0, "global"), I.vdevice("llvm", 1, "global")],
    })

    @R.function
    def main():
        return R.tuple()
""",
    "tvmscript",
).global_infos


class Net:
    """A dataflow block under construction. Each layer has weights of its own, as parameters."""

    def __init__(self, *shape):
        self.input = termir.var("x", shape or (LENGTH, WIDTH), "float32")
        self.weights, self.bindings = [], []

    def __call__(self, value):
        var = DataflowVar(f"lv{len(self.bindings)}", value.ty)
        self.bindings.append(VarBinding(var, value))
        return var

    def weight(self, *shape):
        self.weights.append(termir.var(f"w{len(self.weights)}", shape, "float32"))
        return self.weights[-1]

    def linear(self, x, width):
        """As `relax.frontend.nn` and PyTorch write it."""
        w = self(ops.permute_dims(self.weight(width, x.ty.shape[-1])))
        return self(self(x @ w) + self.weight(width))

    def function(self, result, **attrs):
        builder = BlockBuilder([self.input, *self.weights])
        with builder.dataflow():
            for binding in self.bindings:
                builder.add(binding)
            output = builder.output(result)
        return builder.function(output, **attrs)

    def stacked(self, layer, bindings, head=ops.tanh, functions=None):
        """The module whose `main` is `layer(net, x)` over and over, and then `head`."""
        x = self.input
        while len(self.bindings) < bindings:
            x = layer(self, x)
        main = self.function(head(x), global_symbol="main", num_input=1)
        return Module({"main": main, **(functions or {})})


# Transformers


def _norm(net, x):
    return net(ops.nn.layer_norm(x, net.weight(WIDTH), net.weight(WIDTH), axes=[-1]))


def _spelt_norm(net, x):
    centred = net(x - net(ops.mean(x, axis=[-1], keepdims=True)))
    variance = net(ops.mean(net(centred * centred), axis=[-1], keepdims=True))
    scaled = net(centred / net(ops.sqrt(net(variance + const(1e-5, "float32")))))
    return net(net(scaled * net.weight(WIDTH)) + net.weight(WIDTH))


def _attention(net, x):
    length, size = x.ty.shape[0], WIDTH // HEADS

    def heads(axes):
        split = net(ops.reshape(net.linear(x, WIDTH), ShapeExpr((length, HEADS, size))))
        return net(ops.permute_dims(split, axes=axes))

    q, k, v = heads([1, 0, 2]), heads([1, 2, 0]), heads([1, 0, 2])
    scores = net(ops.nn.softmax(net(net(q @ k) * const(size**-0.5, "float32"))))
    mixed = net(ops.permute_dims(net(scores @ v), axes=[1, 0, 2]))
    return net.linear(net(ops.reshape(mixed, ShapeExpr((length, WIDTH)))), WIDTH)


def _feed_forward(net, x):
    return net.linear(net(ops.nn.relu(net.linear(x, HIDDEN))), WIDTH)


def _block(net, x, norm=_norm):
    x = net(x + _attention(net, norm(net, x)))
    return net(x + _feed_forward(net, norm(net, x)))


def encoder(bindings):
    return Net().stacked(_block, bindings)


def symbolic_encoder(bindings):
    """The encoder on a sequence of any length `n`."""
    return Net(SizeVar("n"), WIDTH).stacked(_block, bindings)


def exported_encoder(bindings):
    """The encoder with its norms spelt out, and a scalar loss."""
    return Net().stacked(lambda net, x: _block(net, x, _spelt_norm), bindings, ops.sum)


def hinted_encoder(bindings):
    """Each layer is copied to the other of two devices, and has a hint that it stays there."""

    def layer(net, x):
        index = len(net.weights) // 16 % 2
        there = net(ops.to_vdevice(x, dst_vdevice=f"llvm:{index}:global"))
        return net(ops.hint_on_device(_block(net, there), device_type=1, index=index))

    infos = _PLACES.without("mesh")
    return Net().stacked(layer, bindings).updated(global_infos=infos)


def nested(module):
    """`main` as people write it: a call that is used once stands where it is used."""
    main = module["main"]
    uses = def_use(main)
    inlined, kept = {}, []
    for binding in main.body.bindings():
        value = with_operands(binding.value, tuple(inlined.get(a, a) for a in binding.value.args))
        if type(binding.var) is not Var and len(uses[binding.var]) == 1:
            inlined[binding.var] = value
        else:
            kept.append(VarBinding(binding.var, value))
    body = SeqExpr((DataflowBlock(tuple(kept)),), main.body.body)
    return module.updated({"main": main.replace(body=body)})


# Perceptrons


def perceptron(bindings):
    return Net().stacked(lambda net, x: net(x + _feed_forward(net, _norm(net, x))), bindings)


def sharded_perceptron(bindings):
    """The hidden units of each layer are split over two devices."""

    def layer(net, x):
        hidden = net(ops.nn.gelu(net(x @ net.weight(WIDTH, HIDDEN))))
        split = net(ops.dist.annotate_sharding(hidden, device_mesh="mesh[0]", placement="S[1]"))
        return net(x + net(split @ net.weight(HIDDEN, WIDTH)))

    return Net().stacked(layer, bindings).updated(global_infos=_PLACES.without("vdevice"))


def _without_weights(module):
    main = module["main"]
    return module.updated({"main": main.replace(attrs=main.attrs.without("num_input"))})


def adapted_perceptron(bindings):
    """Each weight has a low-rank update, which is given at run time: x @ (w + a @ b)."""

    def layer(net, x):
        update = net(net.weight(WIDTH, 2) @ net.weight(2, WIDTH))
        product = net(x @ net(net.weight(WIDTH, WIDTH) + update))
        return net(x + net(ops.nn.relu(product)))

    return _without_weights(Net().stacked(layer, bindings))


def gated_perceptron(bindings):
    """Two products of one operand, as in Llama's feed-forward layers."""

    def layer(net, x):
        y = _norm(net, x)
        gate, up = (net(y @ net.weight(WIDTH, HIDDEN)) for _ in range(2))
        return net(x + net(net(net(ops.nn.silu(gate)) * up) @ net.weight(HIDDEN, WIDTH)))

    return Net().stacked(layer, bindings)


def _sublayer():
    """A private function that takes a tuple of weights, ignores a mask and returns a pair."""
    x, mask = (termir.var(name, (LENGTH, WIDTH), "float32") for name in ("x", "mask"))
    shapes = (WIDTH, HIDDEN), (HIDDEN,), (HIDDEN, WIDTH), (WIDTH,)
    weights = Var("weights", Tuple([termir.var("w", s, "float32") for s in shapes]).ty)
    builder = BlockBuilder([x, weights, mask])
    with builder.dataflow():
        emit = builder.emit
        up, bias, down, shift = (emit(weights[index]) for index in range(4))
        hidden = emit(ops.nn.relu(emit(emit(x @ up) + bias)))
        y = emit(x + emit(emit(hidden @ down) + shift))
        result = builder.output(Tuple((y, emit(ops.mean(hidden)))))
    return builder.function(result)


def layers_as_functions(bindings):
    functions = {}

    def layer(net, x):
        name = f"layer{len(functions)}"
        function = functions[name] = _sublayer()
        weights = net(Tuple([net.weight(*ty.shape) for ty in function.params[1].ty.fields]))
        return net(net(GlobalVar(name, function.ty)(x, weights, net.input))[0])

    return Net().stacked(layer, bindings // 5, functions=functions)


def layers_as_closures(bindings):
    """Each layer is a local function that captures its weights, and is applied twice."""
    net = Net()
    steps, x = [], net.input
    for number in range(bindings // 8):
        w, b = net.weight(WIDTH, WIDTH), net.weight(WIDTH)
        builder = BlockBuilder([y := termir.var("y", (LENGTH, WIDTH), "float32")])
        emit = builder.emit
        function = builder.function(
            emit(ops.tanh(emit(y + emit(ops.nn.relu(emit(emit(y @ w) + b))))))
        )
        layer, once, twice = Var(f"layer{number}", function.ty), Var("h", y.ty), Var("h", y.ty)
        steps += [(layer, function), (once, layer(x)), (twice, layer(once))]
        x = twice
    body = let(steps, x)
    return Module({"main": termir.function([net.input, *net.weights], body, global_symbol="main")})


# Convolutions


def residual_network(bindings):
    def convolved(net, x):
        y = net(ops.nn.conv2d(x, net.weight(4, 4, 3, 3), padding=[1, 1, 1, 1]))
        statistics = [net.weight(4) for _ in range(4)]
        return net(net(ops.nn.batch_norm(y, *statistics, axis=1, training=False))[0])

    def layer(net, x):
        y = convolved(net, net(ops.nn.relu(convolved(net, x))))
        return net(ops.nn.relu(net(x + y)))

    return Net(1, 4, 6, 6).stacked(layer, bindings)


def drawn(params):
    """Small positive values for tensor parameters, by name. A symbolic size is `LENGTH`."""
    random = np.random.default_rng(0)

    def draw(ty):
        if isinstance(ty, TupleType):
            return tuple(map(draw, ty.fields))
        shape = [size if isinstance(size, int) else LENGTH for size in ty.shape]
        return random.uniform(0.01, 0.05, shape).astype(ty.dtype)

    return [draw(param.ty) for param in params]
