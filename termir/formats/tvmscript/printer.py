"""A module as text that TVM reads back."""

from __future__ import annotations

from termir.ir import (
    Attrs,
    Constant,
    ExternFunc,
    Module,
    PrimFunc,
    UnsupportedError,
)
from termir.term import TermirError, collector_paused, trampoline

from .expressions import METADATA
from .legalize import is_from_script, with_copies
from .lowlevel import write_prim_func
from .metadata import dump_constants
from .spelling import NEW_METADATA, Names, quoted, tupled
from .statements import STEP, FunctionPrinter

_HEADER = """\
# from typing import TypeVar
# import tvm
# from tvm.script import ir as I
# from tvm.script import relax as R
# from tvm.script import tirx as T
"""
_OMITTED = "# Metadata omitted. Use show_meta=True in script() method to show it."


def dumps(module: Module) -> str:
    """The module as TVMScript. Raises `UnsupportedError` for what that cannot express."""
    text, printer = _printed(module, METADATA)
    if printer.has_placeholders and printer.constants:
        text, printer = _printed(module, NEW_METADATA)
    if not printer.constants:
        return f"{_HEADER}\n{text}"
    graph = dump_constants(list(printer.constants))
    return f'{_HEADER}\n{printer.table} = tvm.ir.load_json("""{graph}""")\n{text}'


def dumps_apart(module: Module) -> tuple[str, list[Constant]]:
    """The text without its table of constants, and the entries that it expects of that."""
    text, printer = _printed(module, METADATA)
    if printer.has_placeholders:
        raise UnsupportedError("TVM needs the constants that the module's text left out")
    return text, list(printer.constants)


def _printed(module: Module, table: str) -> tuple[str, _Printer]:
    if module.types:
        raise UnsupportedError(f"TVMScript has no data types, such as {module.types[0].name}")
    with collector_paused():
        printer = _Printer(module, table)
        text = printer.text()
        if printer.calls.writes_in_place and (safe := with_copies(module)) is not module:
            printer = _Printer(safe, table)
            text = printer.text()
        return text, printer


class _Printer(FunctionPrinter):
    """Puts the functions, and what the module says of itself, into a class."""

    def text(self) -> str:
        module, members = self.module, {}
        for name, definition in module.definitions:
            if type(definition) is PrimFunc:
                members[name], sizes, assigned = write_prim_func(definition, self.globals[name])
                self.type_vars |= dict.fromkeys(sizes)
                self.local_sizes |= assigned
            elif type(definition) is ExternFunc:
                members[name] = f"{STEP}{self.globals[name]} = {self.literal(definition)}"
        for name, function in module.functions():
            self.lines, self.names, self.variables = [], Names(), {}
            self.from_script = is_from_script(function)
            try:
                trampoline(self.function(self.globals[name], function, name))
            except TermirError as error:
                raise UnsupportedError(f"in @{name}: {error.message}", error.span) from None
            members[name] = "\n".join(self.lines)
        settings = [f"{STEP}I.module_attrs({self.data(module.attrs)})"] * bool(module.attrs.entries)
        if module.global_infos.entries:
            settings.append(f"{STEP}I.module_global_infos({self.global_infos()})")
        parts = ["\n".join(settings)] * bool(settings) + [members[name] for name in module]
        top = [f'{name} = TypeVar("{name}")' for name in self.type_vars]
        body = "\n\n".join(parts or [f"{STEP}pass"])
        note = ["", _OMITTED] if self.has_placeholders else []
        return "\n".join([*top, "@I.ir_module", "class Module:", body, *note, ""])

    def global_infos(self) -> str:
        def entry(info: Attrs) -> str:
            fields = dict(info.items()) if isinstance(info, Attrs) else {}
            if fields.keys() == {"target", "vdevice_id", "memory_scope"}:
                return f"I.vdevice({', '.join(f'{k}={self.data(v)}' for k, v in fields.items())})"
            if fields.keys() != {"shape", "device_ids"}:
                raise UnsupportedError(f"TVMScript has no global info such as {info}")
            ids = fields["device_ids"]
            ids = (
                f"I.Range({ids['begin']:d}, {ids['end']:d})"
                if type(ids) is Attrs
                else self.data(ids)
            )
            return f"R.device_mesh({tupled(list(map(self.data, fields['shape'])))}, {ids})"

        infos = self.module.global_infos.items()
        return "{" + ", ".join(f"{quoted(k)}: [{', '.join(map(entry, v))}]" for k, v in infos) + "}"
