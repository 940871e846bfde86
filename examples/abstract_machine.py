"""From an interpreter to an abstract machine, by two passes (Ager, Biernacki, Danvy, Midtgaard).

`to_cps` makes the interpreter's control explicit, and `defunctionalize` makes that data. For the
call-by-value lambda calculus the outcome is the CEK machine: @eval and @apply are its transitions,
and the constructors of the new data type are the frames of its stack.
"""

import termir
from termir.eval import Data

INTERPRETER = """
#[version = "0.0.5"]
type Term { Num(int32), Plus(Term, Term), Var(int32), Lam(Term), App(Term, Term) }
type Value { Number(int32), Procedure(Term, Env) }
type Env { Empty, Extend(Value, Env) }

def @lookup(%env: Env, %index: int32) -> Value {
  match? (%env) {
    Extend(%value, %outer) => if (%index == 0) { %value } else { @lookup(%outer, %index - 1) },
  }
}

def @eval(%term: Term, %env: Env) -> Value {
  match (%term) {
    Num(%n) => Number(%n),
    Var(%index) => @lookup(%env, %index),
    Lam(%body) => Procedure(%body, %env),
    Plus(%left, %right) => match? ((@eval(%left, %env), @eval(%right, %env))) {
      (Number(%a), Number(%b)) => Number(%a + %b),
    },
    App(%function, %argument) => match? ((@eval(%function, %env), @eval(%argument, %env))) {
      (Procedure(%body, %outer), %value) => @eval(%body, Extend(%value, %outer)),
    },
  }
}

def @main(%program: Term) -> Value { @eval(%program, Empty) }
"""

interpreter = termir.parse(INTERPRETER)
machine = termir.passes.Pipeline("to_cps, defunctionalize")(interpreter)

# For reading: the code of each frame goes into its clause of @apply.
frames = [name for name in machine if name.startswith("lambda")]
tidy = termir.get_pass("inline_functions", function_map=frames) >> termir.get_pass("canonicalize")
machine = tidy(machine)


def term(constructor, *fields):
    return Data(constructor, fields)


# (fn f => f (f 1)) (fn x => x + 20), with de Bruijn indices
twice = term("Lam", term("App", term("Var", 0), term("App", term("Var", 0), term("Num", 1))))
program = term("App", twice, term("Lam", term("Plus", term("Var", 0), term("Num", 20))))

if __name__ == "__main__":
    print(termir.dumps(machine))
    print("interpreter:", termir.run(interpreter, program))
    print("machine:    ", termir.run(machine, program))
