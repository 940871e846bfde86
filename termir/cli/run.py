"""Evaluate a function of a program and print its result; or a .rec file's normal forms.

An argument is a literal (3, 1.5, True, [[1, 2], [3, 4]], (1, 2), "Cons(1, Nil)"), a .npy file, or
a .npz file, whose arrays go to the parameters of the same names, or else to the next in order.
"""

from __future__ import annotations

import ast
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from termir.eval import ArgumentError, Data, EvalError, Event, run
from termir.eval.machine import STEPS
from termir.eval.values import show_value
from termir.formats.files import replacing
from termir.term import TermirError

from .common import add_reading, language_for, positive, protect_inputs, read, wrong
from .progress import progress

_NUMBERS = {"inf": np.inf, "nan": np.nan, "true": True, "false": False}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    add_reading(parser)
    parser.add_argument("values", nargs="*", metavar="ARG")
    parser.add_argument("--language", metavar="FILE.py", help="of a .sexp file; ARG is then NAME=1")
    parser.add_argument("--entry", help="the function to run; default: main, or the only one")
    parser.add_argument(
        "--backend",
        choices=("numpy", "tvm"),
        default="numpy",
        help="tvm compiles the whole module to native code; default: numpy, the evaluator",
    )
    parser.add_argument("--steps", type=positive(int), help="the budget of steps")
    parser.add_argument("--trace", action="store_true", help="also print the effects, in order")
    parser.add_argument("-o", "--output", metavar="OUT", help="save the result as .npy or .npz")


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Name(name):
            return _NUMBERS.get(name, Data(name))
        case ast.UnaryOp(ast.USub(), operand):
            return -_literal(operand)
        case ast.Call(ast.Name(name), fields, []):
            return Data(name, map(_literal, fields))
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_literal, items))
    return ast.literal_eval(node)


def _arrays(path: str) -> Any:
    """The array in a .npy file, or those in a .npz file by name."""
    with open(path, "rb") as file:
        if path.endswith(".npy"):
            return np.lib.format.read_array(file)
        with np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)


def _values(words: list[str], names: list[str]) -> list[Any]:
    ordered: list[Any] = []
    named: dict[str, Any] = {}
    for word in words:
        try:
            if word.endswith(".npz"):
                arrays = _arrays(word)
                if arrays.keys() <= set(names):
                    named |= arrays
                elif arrays.keys().isdisjoint(names):
                    ordered += arrays.values()
                else:
                    raise ValueError(f"it holds {', '.join(arrays)}, for {', '.join(names)}")
            elif word.endswith(".npy"):
                ordered.append(_arrays(word))
            else:
                ordered.append(_literal(ast.parse(word.strip(), mode="eval").body))
        except Exception as error:  # NumPy, zipfile, zlib and ast have a dozen kinds between them
            raise TermirError(f"cannot read the argument {word[:200]}: {error}") from None
    if (found := len(ordered) + len(named)) != len(names):
        raise TermirError(f"expected {len(names)} arguments ({', '.join(names)}), found {found}")
    rest = iter(ordered)
    return [named[name] if name in named else next(rest) for name in names]


def _save(result: Any, path: str) -> None:
    arrays = result if type(result) is tuple else (result,)
    if not all(isinstance(array, np.ndarray) for array in arrays):
        raise TermirError("only a tensor, or a tuple of tensors, can be saved")
    if not path.endswith(".npz") and (type(result) is tuple or not path.endswith(".npy")):
        raise TermirError(f"{path}: a tensor is saved as .npy or .npz, and a tuple as .npz")
    with replacing(path) as draft:
        (np.savez if path.endswith(".npz") else np.save)(draft, *arrays)


def main(args: Namespace) -> int:
    if args.backend == "tvm" and (args.steps or args.trace or args.file.lower().endswith(".rec")):
        raise TermirError("--steps, --trace and .rec files need the evaluator, not --backend tvm")
    if args.file.lower().endswith(".rec"):
        from termir.formats import rec

        with progress(f"rewriting {args.file}"):
            forms = list(rec.load(args.file).normal_forms(args.steps or rec.MAX_STEPS))
        print(*forms, sep="\n")
        return 0
    if (language := language_for(args.file, args.language)) is not None:
        from .terms import run_term

        return run_term(args, language)
    protect_inputs(args.output, args.file)
    with progress(f"reading {args.file}"):
        module = read(args, args.file)
    functions = [name for name, _ in module.functions()]
    entry = args.entry or (functions[0] if len(functions) == 1 else "main")
    values = _values(args.values, [param.name for param in getattr(module[entry], "params", ())])
    trace: list[Event] | None = [] if args.trace else None
    try:
        if args.backend == "tvm":
            from termir.formats import tvm

            with progress(f"compiling {args.file}"):
                compiled = tvm.compile(module, entry)
            result = compiled(*values)
        else:
            result = run(module, *values, entry=entry, steps=args.steps or STEPS, trace=trace)
    except ArgumentError:
        raise
    except EvalError as error:
        return wrong(error)
    finally:
        for event in trace or ():
            print(event.kind, *map(show_value, event.values), file=sys.stderr)
    if args.output is None:
        with np.printoptions(floatmode="unique"):
            print(show_value(result))
    else:
        _save(result, args.output)
    return 0
