"""The baits of every ONNX target: what exporters write, and what optimisers look for.

They were written after reading the rules of onnxscript, onnxslim and onnxsim, and the names of
onnxruntime's fusions. Most give only the shape of a left side. Some also fix a detail that a
rule may overlook, such as a constant that is nearly zero, or a random operator that is used twice.
"""

_NO_OPS = (
    *("x + 0", "x - 0", "x * 1", "x / 1", "x ** 1", "x ** 2", "x ** 0.5", "0 - x", "1 / x * _"),
    *("Unary(Binary(_, c))", "Binary(Binary(_, c), c)", "x / (Abs(x) + 1e-9)", "(And|Or)(_, c)"),
    "Unary((Identity|Dropout|Cast|CastLike|Expand|Pad|Slice|Tile|Concat|Split|Transpose)(_))",
    "Unary((Reduce|View|Softmax|Pool|Resize|Gather|ScatterND|Sum)(Unary(_)))",
    *("Where(Not(_))", "Where(c)", "Where(Compare(x, _), x)", "Not(Compare(_))", "Not(Not(_))"),
    *("Binary(Expand(_), _)", "Binary(_, ConstantOfShape())", "Cast(ConstantOfShape())"),
    *("Any(c)", "Any(c, c)", "Binary(Any(c), _)", "Any(Any(c))", "Any(Identity(_))"),
    *("Any(x), Any(x)", "Binary(Unary(x), Unary(x))", "(t := Any(_)), Identity(t), Identity(t)"),
    *("Equal(Random(x), Random(x))", "Shape(Random(_))"),
    "Equal(Dropout(x, 0.5, True), Dropout(x, 0.5, True))",
)
_PAIRS = (
    *("Cast(Cast(_))", "Cast(Cast(Cast(_)))", "Unary(Unary(_))", "View(View(_))"),
    *("(Relu|Clip)((Relu|Clip)(_))", "(Min|Max)((Min|Max)(_, c), c)", "Reduce(Reduce(_))"),
    *("Transpose(Transpose(_))", "Slice(Slice(_))", "Concat(Concat(_), _)", "Pad(Pad(_))"),
    *("Reshape(Reshape(_))", "Unsqueeze(Unsqueeze(_))", "Squeeze(Squeeze(_))", "Expand(Expand(_))"),
    *("Squeeze(Unsqueeze(_, axes=a), axes=a)", "Unsqueeze(Squeeze(_, axes=a), axes=a)"),
    *("Unsqueeze(Reduce(_, axes=a, keepdims=0), axes=a)", "Reshape(Squeeze(_), [-1])"),
    *("Log(Softmax(_))", "(ArgMax|ArgMin)((Unary|Softmax|LogSoftmax)(_))", "Gather(Concat(_))"),
    *("View(Unary(View(_)))", "Reshape(Binary(Reshape(_), c))", "Transpose(View(Transpose(_)))"),
    *("Transpose(Any(Transpose(_)))", "Transpose(Binary(Transpose(_), _))", "Any(Transpose(_))"),
    "Transpose((Reduce|Pad|Slice|Tile|Gather|Concat|Split|Resize|Softmax|ArgMax|View)(Transpose(_)))",
    "Slice(x[n, 4], [0], [2], [-1]), Slice(x, [2], [4], [-1])",
    "Slice(x[n, 3], [0], [1], [1]), Slice(x, [1], [3], [1])",
    "Gather(x[n, 3], 0, axis=a), Gather(x, 1, axis=a), Gather(x, 2, axis=a)",
    "Concat((s := Split(_))[0], s[1])",
    *("Gather(_, Range(c, _, c))", "ScatterND(_, c)", "Slice(_, c, c, c, c)", "Flatten(_)"),
    *("Clip(Clip(_, c, c), c, c)", "Relu(Clip(_, c, c))", "Clip(Relu(x), c), Clip(Relu(x), c)"),
    *("ReduceSum(ReduceSum(_))", "ReduceL2(ReduceL2(_))", "ReduceMax(ReduceMax(_))", "_ * c * c"),
    *(
        "ArgMax(_, select_last_index=1)",
        "Concat(t := Concat(_), t)",
        "Slice(Slice(_, c, c, c, c), c, c, c, c)",
    ),
    "Concat(Gather(x, c, axis=a), Gather(x, c, axis=a), axis=a)",
)
_SHAPES = (
    *("Shape(Any(_))", "Size(Any(_))", "(Gather|Slice)(Shape(_))", "Unary(Shape(_))"),
    *(
        "Reshape(Unary(x), Shape(x))",
        "(Reshape|Expand)(_, Shape(_))",
        "ConstantOfShape(Shape(Any(_)))",
    ),
    *("Abs(Binary(Gather(Shape(_), [0], axis=0), c))", "Cast(Binary(Cast(Shape(_)), c))"),
    *("Binary(Binary(Gather(Shape(_)), c), c)", "Where(Compare(s := Shape(_), c), c, s)"),
    "Reshape(x, Concat(Unsqueeze(Gather(Shape(x), 0), axes=[0]), [-1], axis=0))",
    "Reshape(x[n, 2, 2], Concat(Gather(Shape(x), [0]), [4], axis=0))",
    "Range(c, Gather(Shape(_), 0), c)",
    "(Reduce|View|Concat)(Shape(_))",
    """ScatterND(x, Unsqueeze(Range(0, Gather(Shape(x, start=0), 0, axis=0), 1), [-1]), Neg(x),
        reduction="none")""",
)
_LAYERS = (
    *("Binary(Convolution(_, c), c)", "Convolution(_, c) + c", "Convolution(_, c) * c"),
    *(
        "(Add|Mul)(Conv(_[n, k, 2, 2], c[m, k, 1, 1], group=1), c[m, 1, 1])",
        "Convolution(Binary(_, c), c)",
        "Reduce(Conv(_, c))",
    ),
    "BatchNormalization((Convolution|Gemm|MatMul)(_, c), c, c, c, c)",
    "BatchNormalization(Reshape(_ @ c), c, c, c, c)",
    *("(Convolution|ConvInteger|Pool)(Pad(_))", "Conv(Pad(_, mode=None), c)", "Pool(Pad(_))"),
    *("Activation(Convolution(_, c))", "Activation(Conv(_, c) + _)", "Activation(Gemm(_))"),
    *("(Pool|Resize|GlobalMaxPool|BatchNormalization)(Conv(_, c))", "Conv(Conv(_, c), c)"),
    *(
        "_ @ c + c",
        "_ @ _ + _",
        "Gemm(_, c) + _",
        "Sum(Gemm(_, _, None), _)",
        "Activation(_ @ c + c)",
    ),
    *("Binary(Reshape(Gemm(_, c)), c)", "Binary(_ @ _, c)", "Binary(_, c) @ _", "_ @ Binary(_, c)"),
    *("(Gemm|MatMul)(Transpose(_))", "_ @ Transpose(_)", "Transpose((Gemm|MatMul)(_))"),
    *("Reshape(Reshape(_) @ _)", "Reshape(Reshape(x[n, n, n]) @ Reshape(y[n, n, n]), Shape(x))"),
    *("_[n, k] @ c[k, m] + c", "_[b, n, k] @ c[k, m] + c", "ConvInteger(Pad(_), c)"),
    *("(Add|Mul)(Reshape(Gemm(_, c, c)), c)", "(Add|Mul)(Gemm(_, c, c), c)", "Conv(_ * c, c)"),
    "(Pool|Resize|Binary|Concat|Activation)(Conv(_[1, 16, n, m], c[16, 16, 1, 1], group=1))",
    *("x @ c, x @ c, x @ c", "Cast(Transpose(_)) @ _", "Softmax(_ + _)", "Dropout(_ + c) + _"),
    "LayerNormalization(x[n, m, k] + (_[n, m, k] + c[k,]))",
    "LayerNormalization(x[n, m, k] + _)",
    "Softmax((_[n, m, k] @ Transpose(_[n, m, k], perm=[0, 2, 1])) / c + _, axis=-1) @ _",
)
_SPELT_OUT = (
    "x * (Erf(x / 1.4142135) + 1) * 0.5",
    "(x * 0.5) * (Erf(x / 1.4142135) + 1)",
    "(x * 0.5) * (Tanh((x + x**3 * 0.044715) * 0.7978845) + 1)",
    "Gelu(_ + c)",
    *("x * Sigmoid(x * c)", "x * Sigmoid(x)", "x * HardSigmoid(x)", "Clip(x + 3, 0, 6) * x / 6"),
    """(d := x - ReduceMean(x, axes=a, keepdims=1))
        / Sqrt(ReduceMean(d**2, axes=a, keepdims=1) + 0.01) * c + c""",
    """(d := x - ReduceMean(x, axes=[-1], keepdims=1))
        / Sqrt(ReduceMean(d**2, axes=[-1], keepdims=1) + 0.01) * c + c""",
    "x / Sqrt(ReduceMean(x**2, axes=[-1], keepdims=1) + 0.01) * c",
    "x / Sqrt(ReduceMean(x**2, keepdims=1) + 0.01) * c",
    "x * Reciprocal(Sqrt(ReduceMean(x * x, axes=[-1], keepdims=1) + 0.01)) * c",
    *("x / (ReduceL2|ReduceL1)(x, keepdims=1)", "x / (Clip|Max)(ReduceL2(x, keepdims=1), 0.01)"),
)
_QUANTISED = (
    "DequantizeLinear(QuantizeLinear(_, s, z), s, z)",
    "QuantizeLinear(DequantizeLinear(_, s, z), s, z)",
    "DequantizeLinear(QuantizeLinear(DequantizeLinear(QuantizeLinear(_, s, z), s, z), r, y), r, y)",
    "QuantizeLinear((Relu|Clip)(_), c, c)",
    "QuantizeLinear((Any|View|Transpose|Pool|Resize|Slice)(DequantizeLinear(_, s, z)), s, z)",
    "(View|Transpose|MaxPool|Slice)(DequantizeLinear(_))",
    "QuantizeLinear((View|Transpose|MaxPool|Slice)(_))",
    "QuantizeLinear((Add|Mul|MatMul|Gemm|Conv|Concat)(DequantizeLinear(_), DequantizeLinear(c)))",
    "QuantizeLinear((Sigmoid|LeakyRelu|Softmax|AveragePool|GlobalAveragePool)(DequantizeLinear(_)))",
    "Cast(MatMulInteger(_), to=1) * (_ * c)",
)
_STRUCTURES = (
    "(SequenceAt|SequenceLength|ConcatFromSequence)((SequenceConstruct|SplitToSequence)(_))",
    "SequenceAt((SequenceInsert|SequenceErase|SequenceMap)(SequenceConstruct(_)))",
    "ConcatFromSequence(SequenceInsert(SequenceEmpty()))",
    "(OptionalGetElement|OptionalHasElement)(Optional(_))",
    *("If()", "If(c)", "Unary(If(c))", "If(c), If(c)", "Loop()", "Loop(c)", "Scan()"),
)

_CLASSICS = (
    *("Transpose(Transpose(_[n, m, k]))", "Transpose(Transpose(_[n, m, k, j]))", "Cast(Cast(_))"),
    *("Reshape(Reshape(_))", "Gemm(Transpose(_[n, m]))", "_[n, k] @ c[k, m] + c", "Binary(_, c)"),
    *("BatchNormalization(Conv(_, c), c, c, c, c)", "Conv(Pad(_), c)", "Binary(Binary(_, c), c)"),
)
"""The rules that nearly every optimiser has, which are drawn more often."""

BAITS = (
    *_CLASSICS * 4,
    *_NO_OPS,
    *_PAIRS,
    *_SHAPES,
    *_LAYERS,
    *_SPELT_OUT,
    *_QUANTISED,
    *_STRUCTURES,
)
