"""Relay programs for the passes that Relax has no use for."""

import termir

_VECTOR = "Tensor[(4), float32]"
_LIBRARY = """
type List[A] { Nil, Cons(A, List[A]) }
def @map[A, B](%f: fn(A) -> B, %list: List[A]) -> List[B] {
  match (%list) { Nil => Nil, Cons(%head, %tail) => Cons(%f(%head), @map(%f, %tail)) }
}
def @fold[A, B](%f: fn(A, B) -> A, %start: A, %list: List[B]) -> A {
  match (%list) { Nil => %start, Cons(%head, %tail) => @fold(%f, %f(%start, %head), %tail) }
}
"""


def _main(steps, definitions=""):
    """`main`, in which step `n` binds `%v{n + 1}`."""
    head = f"def @main(%v0: {_VECTOR}) {{"
    return termir.parse("\n".join([definitions, head, *steps, f"%v{len(steps)}", "}"]), "relay")


def list_program(bindings):
    """Each step maps a global over a short list, and folds the result with a closure."""
    numbers = range(max(bindings // 8, 1))
    functions = [
        f"def @scale{n}(%x: {_VECTOR}) {{ let %y = %x * {n + 2}f; let %z = tanh(%y); %z }}"
        for n in numbers
    ]
    steps = [
        f"""let %w{n} = %v{n} + %v0;
        let %l{n} = Cons(%v{n}, Cons(%w{n}, Nil));
        let %m{n} = @map(@scale{n}, %l{n});
        let %f{n} = fn (%sum, %x) {{ let %p = %x * %w{n}; %sum + %p }};
        let %v{n + 1} = @fold(%f{n}, %v0, %m{n});"""
        for n in numbers
    ]
    return _main(steps, "\n".join([_LIBRARY, *functions]))


def offloaded(bindings):
    """Each step calls a function for another compiler, which has a composite inside it."""
    steps = [
        f"""let %f{n} = fn (%x: {_VECTOR}, %y: {_VECTOR}, Compiler="npu", global_symbol="npu{n}") {{
          let %g = fn (%a: {_VECTOR}, %b: {_VECTOR}, Composite="npu.scale_add") {{
            let %c = %a * {n + 2}f; let %d = %c + %b; %d
          }};
          let %z = %g(%x, %y); let %r = nn.relu(%z); %r
        }};
        let %u{n} = %f{n}(%v{n}, %v0);
        let %v{n + 1} = tanh(%u{n});"""
        for n in range(max(bindings // 8, 1))
    ]
    return _main(steps)
