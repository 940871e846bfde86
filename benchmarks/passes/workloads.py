"""For each pass, a program on which it has real work, and its options there."""

from collections.abc import Callable
from typing import NamedTuple

import termir
from termir import Module
from termir.ir import TensorType

from .. import programs
from . import functional, models

PATTERNS = {"blas.dense_relu": "matmul add nn.relu", "blas.dense": "matmul add"}


class Workload(NamedTuple):
    program: Callable[[int], Module]
    """From about how many bindings it is to have."""
    options: Callable[[Module], dict] = lambda module: {}


def _after(name, program, **options):
    """The program as another pass leaves it."""
    return lambda bindings: termir.get_pass(name, **options)(program(bindings))


def _given(**options):
    return lambda module: options


def _weights(module):
    weights = module["main"].params[1:]
    values = {weight.name: value for weight, value in zip(weights, models.drawn(weights))}
    return {"func_name": "main", "params": values}


def _calibration(module):
    return {"calibration": [models.drawn(module["main"].params)]}


def _offloaded_names(module):
    return {"global_vars": [name for name in module if name != "main"]}


def transformer(bindings):
    return termir.parse(programs.transformer(bindings), "tvmscript")


def nested_encoder(bindings):
    return models.nested(models.encoder(bindings))


def bound_encoder(bindings):
    module = models.encoder(bindings)
    return termir.get_pass("bind_params", **_weights(module))(module)


def weight_transform(bindings):
    """What `lift_transform_params` takes out of the encoder."""
    name = "main_transform_params"
    lifted = termir.get_pass("lift_transform_params")(models.encoder(bindings * 3 // 2))
    return Module({name: lifted[name]})


_OUTLINED = _after("outline_compiler_functions", functional.offloaded)

WORKLOADS = {
    "adjust_matmul_order": Workload(_after("expand_matmul_of_sum", models.adapted_perceptron)),
    "bind_params": Workload(models.encoder, _weights),
    "bind_symbolic_vars": Workload(models.symbolic_encoder, _given(binding_map={"n": 4})),
    "bundle_model_params": Workload(models.encoder),
    "canonicalize": Workload(transformer),
    "canonicalize_bindings": Workload(transformer),
    "combine_parallel_matmul": Workload(models.gated_perceptron),
    "convert_layout": Workload(
        models.residual_network, _given(desired_layouts={"relax.nn.conv2d": ["NHWC", "OHWI"]})
    ),
    "convert_to_dataflow": Workload(_after("to_non_dataflow", models.encoder)),
    "dead_code_elimination": Workload(transformer),
    "decompose_ops_for_inference": Workload(models.residual_network),
    "defunctionalize": Workload(functional.list_program),
    "eliminate_common_subexpr": Workload(transformer),
    "eta_expand": Workload(functional.list_program, _given(expand_global_var=True)),
    "expand_matmul_of_sum": Workload(models.adapted_perceptron),
    "expand_tuple_arguments": Workload(models.layers_as_functions),
    "fast_math": Workload(transformer),
    "fold_constant": Workload(bound_encoder),
    "fuse_layers": Workload(models.exported_encoder),
    "fuse_ops": Workload(models.encoder),
    "fuse_ops_by_pattern": Workload(models.encoder, _given(patterns=PATTERNS)),
    "gradient": Workload(models.exported_encoder, _given(func_name="main")),
    "inline_compiler_functions_bound_to": Workload(_OUTLINED, _offloaded_names),
    "inline_functions": Workload(models.layers_as_functions),
    "inline_private_functions": Workload(models.layers_as_functions),
    "lambda_lift": Workload(models.layers_as_closures),
    "lazy_transform_params": Workload(_after("to_non_dataflow", weight_transform)),
    "lift_transform_params": Workload(models.encoder),
    "mark_compiler_functions_as_extern": Workload(_OUTLINED),
    "merge_composite_functions": Workload(
        _after("fuse_ops_by_pattern", models.encoder, patterns=PATTERNS)
    ),
    "monomorphize": Workload(functional.list_program),
    "normalize": Workload(nested_encoder),
    "outline_compiler_functions": Workload(functional.offloaded),
    "outline_compiler_functions_with_existing_global_symbols": Workload(functional.offloaded),
    "partial_evaluate": Workload(functional.list_program),
    "propagate_sharding": Workload(models.sharded_perceptron),
    "quantize": Workload(models.encoder, _calibration),
    "realize_vdevice": Workload(models.hinted_encoder),
    "remove_unused_outputs": Workload(models.layers_as_functions),
    "remove_unused_parameters": Workload(models.layers_as_functions),
    "simplify": Workload(transformer),
    "to_a_normal_form": Workload(nested_encoder),
    "to_cps": Workload(functional.list_program),
    "to_graph_normal_form": Workload(models.encoder),
    "to_mixed_precision": Workload(models.encoder),
    "to_non_dataflow": Workload(models.encoder),
    "topological_sort": Workload(models.encoder),
    "update_param_type": Workload(
        models.perceptron, _given(ty_func={"x": TensorType((16, models.WIDTH), "float32")})
    ),
}
