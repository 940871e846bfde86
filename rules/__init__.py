"""termir's built-in passes, written on its public API as any other package's would be."""

_FILES = {
    "bindings": "canonicalize_bindings",
    "canonicalize": "canonicalize",
    "dataflow": "convert_to_dataflow to_non_dataflow topological_sort",
    "dead_code": "dead_code_elimination",
    "defunctionalize": "defunctionalize",
    "gradient": "gradient",
    "monomorphize": "monomorphize",
    "folding": "fold_constant",
    "normal_form": "normalize",
    "param_types": "update_param_type",
    "params": "bind_params bind_symbolic_vars bundle_model_params lift_transform_params "
    "lazy_transform_params",
    "simplify": "simplify fast_math",
    "sharing": "eliminate_common_subexpr",
}

PASSES = {
    name: f"{__name__}.{file}:{name}" for file, names in _FILES.items() for name in names.split()
}
"""The entry point: where each pass's function is. A file is imported when its pass is asked for."""
