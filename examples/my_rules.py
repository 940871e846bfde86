"""Three rules, to test, prove and apply.

termir test examples/my_rules.py
termir prove examples/my_rules.py
termir opt model.onnx --rules examples/my_rules.py -o tidy.onnx
"""

from termir import RuleSet, ops, rule, wildcards
from termir.ir import tensor

x, y, z, p, q, shape = wildcards("x y z p q shape")

# An equation.
mul_one = rule("mul_one", x * 1, x)


# A computed right side. Returning None would decline.
@rule(ops.permute_dims(ops.permute_dims(x, axes=p), axes=q))
def fuse_transposes(x, p, q):
    return ops.permute_dims(x, axes=[p[i] for i in q])


# A fusion. `ewise_fma` does not broadcast, so the three share a shape; and a product that
# something else uses would be computed twice.
fuse_multiply_add = rule(
    "fuse_multiply_add",
    (tensor(x, shape=shape) * tensor(y, shape=shape)).single_use() + tensor(z, shape=shape),
    ops.ewise_fma(x, y, z),
)

tidy = RuleSet(mul_one, fuse_transposes, fuse_multiply_add)
