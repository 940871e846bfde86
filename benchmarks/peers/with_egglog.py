"""The arithmetic workload in egglog: saturate, and extract the least term.

The program goes to the Rust engine as text, which is far quicker than the Python classes.
"""

from functools import partial

from egglog import bindings

from ..algebra import OPERATORS, ORDERED_RULES, fold, read_back

_ROUNDS = 4
"""The rules never saturate, since `x * 0` makes cycles; this many undo every planted redex."""


def _call(name, *operands):
    return f"({name.title()} {' '.join(operands)})"


def _text(tree):
    return fold(tree, lambda x: x if type(x) is str else f"(num {x})", _call)


_RULES = "(datatype E (var i64) (num i64) (Add E E) (Sub E E) (Mul E E) (Neg E))" + "".join(
    f"(rewrite {_text(lhs)} {_text(rhs)})" for lhs, rhs in ORDERED_RULES
)


def rewritten(work):
    term = work.build("(var {})".format, _text, {name: partial(_call, name) for name in OPERATORS})
    graph = bindings.EGraph()
    program = graph.parse_program(f"{_RULES} (let $t {term}) (run {_ROUNDS}) (extract $t)")
    return graph.run_program(*program)[-1], graph


def result(answer, work):
    dag = answer[0].termdag

    def parts(number):
        term = dag.get(number)
        if term.name.lower() in OPERATORS:
            return term.name.lower(), *term.args
        value = dag.get(term.args[0]).value.value
        return value if term.name == "num" else f"v{value}"

    return read_back(answer[0].term, parts, work.variables)
