"""Compare two programs up to the names of bound variables, and show the first difference.

Dumps that leave their constants out cannot be shown equal, so the exit status is then 2 unless they
differ. With --by-running, compare their results on random inputs instead.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir.ir import Call, Module, mismatch
from termir.ops.relay import missing_constant
from termir.term import Term, TermirError, free_vars, postorder, substitute

from .common import add_language, add_reading, positive, read, read_any
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("left", metavar="A")
    parser.add_argument("right", metavar="B")
    add_reading(parser)
    add_language(parser)
    parser.add_argument(
        "--same-constants",
        action="store_true",
        help="take the constants that two dumps leave out to be equal if their numbers are",
    )
    add = parser.add_argument_group("comparing results").add_argument
    add("--by-running", action="store_true", help="on inputs from tiny to huge")
    add("--exact", action="store_true", help="bit for bit, and on NaN and infinities too")
    add(
        "--tolerance", type=positive(float), help="allowed beyond rounding, times max(1, |element|)"
    )
    add("--runs", type=positive(int), help="default: 90, or 10 of a large program")
    add("--seed", type=int, default=0)
    add("--entry", default="main")


def main(args: Namespace) -> int:
    if args.by_running or args.exact or args.tolerance:
        return _by_running(args)
    with progress("reading and comparing"):
        left, right = read_any(args, args.left), read_any(args, args.right)
        if isinstance(left, Term) and isinstance(right, Term):  # their inputs go by name
            inputs = {var.name: var for var in free_vars(left)}
            right = substitute(right, {var: inputs.get(var.name, var) for var in free_vars(right)})
        found = mismatch(left, right)
    if found is None and not args.same_constants and (count := _left_out(left)):
        raise TermirError(
            f"cannot tell: the programs agree but for the constants that they leave out ({count}); "
            "if those are known to be the same, pass --same-constants"
        )
    print("equal" if found is None else f"they differ in {found}")
    return int(found is not None)


def _left_out(program: Module | Term) -> int:
    terms = postorder(*program.values()) if isinstance(program, Module) else ()
    return len({t.attrs for t in terms if isinstance(t, Call) and t.op is missing_constant})


def _by_running(args: Namespace) -> int:
    from termir.testing import compare_by_running

    options = {name: vars(args)[name] for name in ("runs", "seed", "exact", "tolerance", "entry")}
    with progress("reading") as now:
        options["before_run"] = lambda number, runs: now(f"run {number} of {runs}")
        found = compare_by_running(read(args, args.left), read(args, args.right), **options)
    if found is None:
        print(f"no difference{'' if args.exact else ' beyond rounding'} on random inputs")
    else:
        print(f"they differ: {found.reason}", *found.case.shown_inputs(), sep="\n")
    return int(found is not None)
