"""The 118 rules of XLA's algebraic simplifier that TensorRight states, restated in termir.

They are in the order of its files. TensorRight's axes have names, and ours have places: a broadcast
adds leading axes, and `matmul` stands for a dot. A rule in `NARROWER` takes one axis, or two
spatial ones, where the original takes a group, or leaves out dilation of the input.
"""

from math import inf

from termir import attributes, ops, rule, tensor, wildcards
from termir.ir import constant, uniform

from .xla_operators import border, cut, iota, reverse, update, window

x, y, z, w, v, k, r, S, R = wildcards("x y z w v k r S R")
a, b, c, d, e, f, g, h, i, j, m, n, s, t = attributes("a b c d e f g h i j m n s t")
concat, permute, spread, total = ops.concat, ops.permute_dims, ops.broadcast_to, ops.sum
high, low, where, conv = ops.maximum, ops.minimum, ops.where, ops.nn.conv2d
and_, or_, not_ = ops.logical_and, ops.logical_or, ops.logical_not

NARROWER = {"conv_1", "conv_2", "conv_3", "reverse_3"}
NARROWER |= {"reduce_1", "reduce_4", "reduce_5", "reduce_6"}


def filled(value):
    """A constant of the shape `s`."""
    return tensor(uniform(value).named(k), shape=s)


def clamp(least, operand, most):
    return low(high(operand, least), most)


def unit_steps(values):
    return 0 * values + 1


def shifted(values, axis, by):
    return [value - by if position == axis else value for position, value in enumerate(values)]


def counts(start, end, step):
    return (end - start + step - 1) // step


def statements(dtypes):
    """By file, each rule as its left side, its right side and any guard."""

    def number(pattern, **parts):
        return tensor(pattern, dtype=dtypes, **parts)

    A, B, C, D = (number(each, shape=s) for each in (x, y, z, w))
    X, V, P = number(x), number(v, ndim=0), tensor(r, dtype="bool", shape=s)
    K, L = (number(constant(each), shape=s) for each in (z, w))
    TRUTH, REAL = tensor(x, dtype="bool", shape=s), tensor(x, dtype="float32", shape=s)
    FULL, WHOLE = ops.full(S, V), tensor(x, dtype="int32", shape=s)
    zeros, false, true = (
        ops.zeros_like(x),
        ops.zeros_like(x, dtype="bool"),
        ops.ones_like(x, dtype="bool"),
    )
    cuts, box = {"start": a, "end": b, "step": c}, {"start": a, "size": b}
    pads = {"low": d, "high": e, "gap": f}
    COUNT = tensor(v, dtype="int64", ndim=0)
    sized, wide = tensor(FULL, shape=s), tensor(spread(number(x, shape=t), S), shape=s)
    keeps = s[s.length() - t.length() :] == t
    spare = s.length() - t.length()
    first, second = number(x, shape=s), tensor(y, shape=t)
    swap = (n - 2).range().concat([n - 1, n - 2])

    def own(values):
        return values[spare:]

    def padded_along(before):
        def right(x, v, s, i):
            none = [0 for _ in s]
            width = [s[i] if position == i else 0 for position, _ in enumerate(s)]
            return border(
                x, v, low=width if before else none, high=none if before else width, gap=none
            )

        return right

    def after_first(operand):
        def right(y, s, i, a, b, c, z=None):
            bounds = {"start": shifted(a, i, s[i]), "end": shifted(b, i, s[i])}
            return cut(operand(y, z, i), **bounds, step=c)

        return right

    return {
        "add": [
            ((A + K) + L, x + (z + w)),
            ((A + filled(0)).in_order(), x),
            ((filled(0) + A).in_order(), x),
            ((K + A).in_order(), x + z),
        ],
        "broadcast": [
            (spread(A, S) + spread(B, S), spread(x + y, S)),
            (spread(A, S) * spread(B, S), spread(x * y, S)),
            (permute(sized, axes=a), ops.full(s[a], v)),
            (reverse(FULL, axes=a), ops.full(S, v)),
            (cut(FULL, **cuts), ops.full(counts(a, b, c), v)),
            (window(FULL, **box), ops.full(b, v)),
            (tensor(spread(tensor(iota(R, back=i), shape=t), S), shape=s), iota(S, back=i), keeps),
            (spread(spread(X, R), S), spread(x, S)),
        ],
        "clamp": [
            (clamp(B, clamp(y, A, C), z), clamp(y, x, z)),
            (
                high(K, low(A, L)),
                clamp(z, x, w),
                lambda z, w: z.data.size == w.data.size == 1 and z.data.item() < w.data.item(),
            ),
            (low(C, high(A, D)).in_order(), clamp(w, x, z)),
        ],
        "compare": [
            *[(op(A, x), false) for op in (ops.greater, ops.less, ops.not_equal)],
            *[(op(A, x), true) for op in (ops.greater_equal, ops.less_equal, ops.equal)],
        ],
        "concat": [
            (concat([X, y], axis=i), concat([concat([x], axis=i), y], axis=i)),
            (
                concat([X, concat([y, z], axis=i)], axis=i),
                concat([concat([x, y], axis=i), z], axis=i),
            ),
            (concat([X, y, z], axis=i), concat([x, concat([y, z], axis=i)], axis=i)),
            (
                concat([cut(X, **cuts), cut(x, start=d, end=e, step=c)], axis=i),
                cut(x, start=a, end=e, step=c),
                lambda a, b, c, d, e, i: (
                    c[i] == 1
                    and b[i] == d[i]
                    and all(p == i or (a[p] == d[p] and b[p] == e[p]) for p in range(len(a)))
                ),
            ),
            (concat([sized, x], axis=i), padded_along(before=True)),
            (concat([x, sized], axis=i), padded_along(before=False)),
            (concat([X, concat([y, z], axis=i)], axis=i), concat([x, y, z], axis=i)),
        ],
        "conv": [
            (
                conv(
                    ops.nn.pad(X, pad_width=[0, 0, 0, 0, a, b, c, d]),
                    w,
                    padding=[e, f, g, h],
                    dilation=t,
                ),
                conv(x, w, padding=[a + e, c + f, b + g, d + h], dilation=t),
                (a >= 0) & (b >= 0) & (c >= 0) & (d >= 0),
            ),
            (
                conv(X, border(w, 0, low=(0,) * 4, high=(0,) * 4, gap=[0, 0, a, b]), padding=t),
                conv(x, w, padding=t, dilation=[a + 1, b + 1]),
                w.shape > 0,
            ),
            (
                conv(number(x, shape=[a, b, c, d]), tensor(w, shape=[e, b, c, 1])),
                ops.expand_dims(
                    ops.einsum([x, ops.squeeze(w, axis=3)], subscripts="nchw,och->now"), axis=2
                ),
            ),
        ],
        "divmod": [
            (A / filled(1), x),
            (REAL / constant(z), x * (1 / z)),
            ((REAL / B) / (C / D), (x * w) / (y * z)),
            (REAL / (B / C), (x * z) / y),
            (ops.mod(ops.mod(WHOLE, y), y), ops.mod(x, y)),
            (
                ops.mod(tensor(iota(S, back=i).named(r), shape=s), constant(COUNT)),
                r,
                lambda s, i, v: s[-1 - i] <= v.data.item(),
            ),
            (
                ops.mod(number(ops.astype(iota(S, back=i), dtype=d)).named(r) + constant(V), v),
                ops.mod(r, v),
                v.scalar >= 0,
            ),
            (
                ops.mod(number(constant(x), ndim=0) + tensor(constant(y), ndim=0), y),
                ops.mod(x, y),
                (x.scalar >= 0) & (y.scalar >= 0),
            ),
        ],
        "dot": [
            (
                concat([number(x, shape=[*wildcards("front")[0], n]), y], axis=-1)
                @ concat([tensor(z, shape=[n, m]), w], axis=0),
                total(ops.stack([x @ z, y @ w]), axis=0),
            ),
            (
                number(x, ndim=n) @ tensor(y, ndim=n),
                permute(permute(y, axes=swap) @ permute(x, axes=swap), axes=swap),
                n >= 2,
            ),
            (X @ (tensor(y, ndim=2) @ tensor(z, ndim=2)), (x @ y) @ z),
            (
                ops.expand_dims(X, axis=-1) @ ops.expand_dims(y, axis=-2),
                ops.expand_dims(x, axis=-1) * ops.expand_dims(y, axis=-2),
                x.ndim > 0,
            ),
            ((number(x, shape=s) @ y).named(r), ops.zeros_like(r), s[-1] == 0),
            (X @ tensor(y, ndim=1), total(x * y, axis=-1)),
        ],
        "dyslice": [
            (window(X, **box), cut(x, start=a, end=a + b, step=unit_steps(a))),
            (window(A, **box), x, (a == 0) & (b == s)),
            (window(wide, **box), spread(window(x, start=own(a), size=own(b)), b), keeps),
            (permute(window(X, **box), axes=c), window(permute(x, axes=c), start=a[c], size=b[c])),
            (window(window(X, **box), start=c, size=d), window(x, start=a + c, size=d)),
        ],
        "dyupslice": [
            (
                A + update(filled(0), second, start=a),
                update(x, y + window(x, start=a, size=t), start=a),
            ),
            (update(sized, second, start=a), border(y, v, low=a, high=s - t - a, gap=0 * a)),
            (update(A, B, start=a), y),
            (update(X, update(window(x, **box), y, start=c), start=a), update(x, y, start=a + c)),
        ],
        "iota": [(tensor(iota(S, back=i), shape=s), ops.zeros(S, dtype="int64"), s[-1 - i] == 1)],
        "logical": [
            (or_(TRUTH, filled(1)).in_order(), k),
            (or_(filled(1), TRUTH).in_order(), k),
            (or_(TRUTH, filled(0)).in_order(), x),
            (or_(filled(0), TRUTH).in_order(), x),
            (and_(TRUTH, filled(1)).in_order(), x),
            (and_(filled(1), TRUTH).in_order(), x),
            (and_(TRUTH, filled(0)).in_order(), k),
            (and_(filled(0), TRUTH).in_order(), k),
            (and_(A < K, x < L), x < low(z, w)),
            (high(A, B) > y, x > y),
            (high(A, B) > x, y > x),
        ],
        "max": [(high(REAL, filled(-inf)), x), (low(REAL, filled(inf)), x)],
        "mul": [
            ((A * filled(1)).in_order(), x),
            ((filled(1) * A).in_order(), x),
            ((A * filled(0)).in_order(), k),
            ((filled(0) * A).in_order(), k),
            ((A * K) * (B * L), (x * y) * (z * w)),
            ((A * K) * L, x * (z * w)),
            ((X * V) * spread(y, S), spread(y * v, S) * x),
            (A * C + B * z, (x + y) * z),
            (ops.abs(A) * ops.abs(x), x * x),
            (ops.exp(REAL) * ops.exp(B), ops.exp(x + y)),
        ],
        "not": [(not_(not_(TRUTH)), x), (ops.negative(-A), x)],
        "pad": [
            (border(X, v, **pads), x, (d == 0) & (e == 0) & (f == 0)),
            (
                border(A, v, **pads),
                lambda x, v, s, d, e, f: border(
                    x, v, low=d, high=e, gap=[0 if n == 1 else g for n, g in zip(s, f)]
                ),
            ),
            (
                border(wide, v, **pads).named(r),
                spread(border(x, v, low=own(d), high=own(e), gap=own(f)), r.shape),
                keeps & (d[:spare] == 0) & (e[:spare] == 0) & (f[:spare] == 0),
            ),
            (
                border(A, v, **pads),
                cut(
                    border(x, v, low=d.maximum(0), high=e.maximum(0), gap=f),
                    start=(-d).maximum(0),
                    end=s + d.maximum(0) + e,
                    step=unit_steps(d),
                ),
                f == 0,
            ),
        ],
        "reduce": [
            (
                total(X, axis=-1) * total(tensor(y, ndim=1)),
                total(ops.expand_dims(x, axis=-1) * y, axis=[-2, -1]),
            ),
            (
                total(
                    concat(
                        [total(X, axis=[i], keepdims=True), total(y, axis=[i], keepdims=True)],
                        axis=i,
                    ),
                    axis=[i],
                ),
                total(concat([x, y], axis=i), axis=[i]),
            ),
            (V * total(x, axis=a), total(v * x, axis=a)),
            (
                total(permute(X, axes=a), axis=[i], keepdims=True),
                permute(total(x, axis=[a[i]], keepdims=True), axes=a),
            ),
            (
                total(total(X, axis=[i], keepdims=True), axis=[j], keepdims=True),
                total(x, axis=[i, j], keepdims=True),
                i != j,
            ),
            (total(total(A * B, axis=-1), axis=-1), total(x * y, axis=[-2, -1])),
            (total(A, axis=a), ops.squeeze(x, axis=a), s[a] == 1),
            (
                total(permute(A, axes=a), axis=b),
                ops.squeeze(permute(x, axes=a), axis=b),
                s[a][b] == 1,
            ),
        ],
        "relabel": [
            (permute(permute(X, axes=a), axes=b), permute(x, axes=a[b])),
            (permute(X, axes=a), x, a == a.length().range()),
        ],
        "reverse": [
            (reverse(A, axes=a), x, s[a] == 1),
            (reverse(reverse(X, axes=a), axes=a), x),
            (
                reverse(reverse(X, axes=[i, j]), axes=[j, m]),
                reverse(x, axes=[i, m]),
                (i >= 0) & (m >= 0) & (i != m),
            ),
            (reverse(X + V, axes=a), reverse(x, axes=a) + v),
        ],
        "select": [
            (where(P, A, x), x),
            (where(filled(1), A, B), x),
            (where(filled(0), A, B), y),
            (where(not_(P), A, B), where(r, y, x)),
        ],
        "slice": [
            (cut(A, **cuts), x, (a == 0) & (b == s) & (c == 1)),
            (
                cut(tensor(uniform(1).named(k), dtype=dtypes), **cuts),
                ops.ones(counts(a, b, c), dtype=k.dtype),
            ),
            (
                cut(wide, **cuts),
                spread(cut(x, start=own(a), end=own(b), step=own(c)), counts(a, b, c)),
                keeps,
            ),
            (
                cut(border(A, v, **pads), **cuts),
                x,
                (a == d) & (c == f + 1) & (b == s + d + (s - 1) * f) & (e >= 0),
            ),
            (
                cut(border(A, v, **pads), **cuts),
                ops.full(counts(a, b, c), v),
                lambda s, a, b, d, f: any(
                    end <= left or (isinstance(n, int) and start >= n + left + (n - 1) * g)
                    for n, start, end, left, g in zip(s, a, b, d, f)
                ),
            ),
            (
                cut(border(A, v, **pads), **cuts),
                cut(x, start=a - d, end=b - d, step=c),
                (f == 0) & (c == 1) & (a >= d) & (b <= s + d),
            ),
            (
                cut(cut(X, **cuts), start=d, end=e, step=f),
                cut(x, start=a + d, end=a + e, step=c),
                (c == 1) & (f == 1),
            ),
            (
                cut(concat([first, second], axis=i), **cuts),
                after_first(lambda y, z, i: y),
                (a[i] == s[i]) & (b[i] == s[i] + t[i]) & (c[i] == 1),
            ),
            (
                cut(wide, **cuts),
                spread(x, counts(a, b, c)),
                keeps & (own(a) == 0) & (own(b) == t) & (own(c) == 1),
            ),
            (cut(concat([first, y], axis=i), **cuts), cut(x, **cuts), b[i] <= s[i]),
            (cut(concat([first, y], axis=i), **cuts), after_first(lambda y, z, i: y), a[i] >= s[i]),
            (
                cut(concat([first, y, z], axis=i), **cuts),
                after_first(lambda y, z, i: concat([y, z], axis=i)),
                a[i] >= s[i],
            ),
            (cut(reverse(A, axes=d), **cuts), _slice_first, (d >= 0) & (a < b)),
        ],
        "sub": [(A - filled(0), x), (A - K, x + -z), (A - x, zeros)],
    }


def _slice_first(x, s, a, b, c, d):
    if not all(isinstance(n, int) for n in s):  # as they are in XLA
        return None
    columns = list(enumerate(zip(s, a, b, c)))
    start = [n - 1 - i - (j - i - 1) // k * k if p in d else i for p, (n, i, j, k) in columns]
    end = [n - i if p in d else j for p, (n, i, j, _) in columns]
    return reverse(cut(x, start=start, end=end, step=c), axes=d)


def rules(exact):
    """In float32 and int32 bit for bit, or else over the reals."""
    return [
        rule(f"{file}_{number}", lhs, rhs, when=guard[0] if guard else None, exact=exact)
        for file, listed in statements({"float32", "int32"} if exact else {"float32"}).items()
        for number, (lhs, rhs, *guard) in enumerate(listed, 1)
    ]
