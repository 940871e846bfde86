"""termir's built-in passes, written on its public API as any other package's would be."""

_FILES = {
    "cleanup.bindings": "canonicalize_bindings",
    "cleanup.canonicalize": "canonicalize",
    "cleanup.dataflow": "convert_to_dataflow to_non_dataflow topological_sort",
    "cleanup.dead_code": "dead_code_elimination",
    "defunctionalize": "defunctionalize",
    "fuse_layers": "fuse_layers",
    "gradient": "gradient",
    "functional.monomorphize": "monomorphize",
    "cleanup.folding": "fold_constant",
    "functional.cps": "to_cps",
    "functional.eta": "eta_expand",
    "functional.inline": "inline_functions inline_private_functions",
    "functional.lifting": "lambda_lift",
    "functional.normal_forms": "to_a_normal_form to_graph_normal_form",
    "functional.outputs": "remove_unused_outputs",
    "functional.parameters": "expand_tuple_arguments remove_unused_parameters",
    "functional.partial_evaluation": "partial_evaluate",
    "cleanup.normal_form": "normalize",
    "params.param_types": "update_param_type",
    "params": "bind_params bind_symbolic_vars bundle_model_params lift_transform_params "
    "lazy_transform_params",
    "partition": "fuse_ops fuse_ops_by_pattern merge_composite_functions "
    "outline_compiler_functions outline_compiler_functions_with_existing_global_symbols "
    "mark_compiler_functions_as_extern inline_compiler_functions_bound_to",
    "simplify": "simplify fast_math",
    "tensor.devices": "realize_vdevice",
    "tensor.inference": "decompose_ops_for_inference",
    "tensor.layout": "convert_layout",
    "tensor.matmuls": "combine_parallel_matmul adjust_matmul_order expand_matmul_of_sum",
    "tensor.precision": "to_mixed_precision",
    "tensor.quantization": "quantize",
    "tensor.sharding": "propagate_sharding",
    "cleanup.sharing": "eliminate_common_subexpr",
}

PASSES = {
    name: f"{__name__}.{file}:{name}" for file, names in _FILES.items() for name in names.split()
}
"""The entry point: where each pass's function is. A file is imported when its pass is asked for."""
