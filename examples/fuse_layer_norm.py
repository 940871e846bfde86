"""Exporters spell layer normalisation as nine operators. This makes it one again."""

from termir import constant, ops, rule, tensor, wildcards

x, axis, epsilon, gamma, beta = wildcards("x axis epsilon gamma beta")

centred = x - ops.mean(x, axis=axis, keepdims=True)
variance = ops.mean(centred**2, axis=axis, keepdims=True)
normalised = centred / ops.sqrt(variance + tensor(constant(epsilon), ndim=0))


@rule(normalised * gamma + beta, exact=False)
def fuse_layer_norm(x, axis, epsilon, gamma, beta):
    shape = x.ty.shape
    over_last_axis = shape is not None and axis == (len(shape) - 1,)
    if over_last_axis and x.ty.dtype == "float32" and gamma.ty.shape == beta.ty.shape == shape[-1:]:
        return ops.nn.layer_norm(x, gamma, beta, axes=[-1], epsilon=epsilon.data.item())
