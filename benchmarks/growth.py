"""What a node costs in a program ten times the size, and what does not grow at all."""

import termir

from . import arithmetic, programs
from .algebra import workload
from .measure import Job, agree, race
from .relax import operations
from .report import skipped, table
from .tasks import CLEAN_UPS, Termir, inputs, many_rules, script

FIBONACCI = """def @main(%n: int32) -> int32 {
  if (%n < 2) { %n } else { @main(%n - 1) + @main(%n - 2) }
}"""


def _jobs(nodes):
    if programs.GENERATOR.exists():
        side = Termir(programs.transformer(nodes))
        for name, job_of in operations(nodes):
            if not name.startswith("The same"):
                yield name, job_of(side)
        yield "Evaluate", Job(lambda module: termir.run(module, *inputs(module)), side.module)
        relay = termir.dumps(side.module())
        yield "Read Relay text", Job(lambda _: termir.parse(relay))
    work, closures = workload(nodes), programs.closures(nodes)
    yield "Build and rewrite arithmetic", arithmetic.job(work)
    yield "Read Relay text with closures, inferring types", Job(lambda _: termir.parse(closures))
    defunctionalize = termir.get_pass("defunctionalize")
    yield "Defunctionalize", Job(defunctionalize, lambda: termir.parse(closures))


def _growth(small, large):
    for (name, few), (_, many) in zip(_jobs(small), _jobs(large)):
        a, b = race(Job(*few[:2]), Job(*many[:2]), repeats=2)
        costs = a.seconds / small * 1e6, b.seconds / large * 1e6
        yield name, *costs, costs[1] / costs[0]


def _again(functions):
    """The time of a pipeline after one function has changed, in percent of its first run."""
    pipeline = termir.sequence(*map(termir.get_pass, CLEAN_UPS))
    side = Termir(programs.small_functions(11 * functions))

    def changed():
        module = side.module()
        other = Termir(programs.small_functions(11).replace("tanh", "sigmoid")).module()
        return module.updated({"f0": other["f0"]}), pipeline(module)

    first, second = race(
        Job(pipeline, side.module), Job(lambda both: pipeline(both[0]), changed, script), repeats=3
    )
    agree(second.digest.count("sigmoid") == 1, "the changed function")
    return 100 * second.seconds / first.seconds


def _others(quick):
    functions = 10 if quick else 1_000
    title = f"A pipeline again after 1 of {functions:,} functions changes, % of the first run"
    yield title, _again(functions)
    if programs.GENERATOR.exists():
        side = Termir(programs.transformer(100 if quick else 10_000))
        few, many = race(*(Job(many_rules(n), side.module, script) for n in (10, 500)), repeats=3)
        agree(few.digest == many.digest, "10 rules and 500")
        yield "The time of 500 rules over that of 10", many.seconds / few.seconds
    n, module = 10 if quick else 22, termir.parse(FIBONACCI)
    (recursion,) = race(Job(lambda _: termir.run(module, n), digest=int))
    agree(recursion.digest == round(((1 + 5**0.5) / 2) ** n / 5**0.5), f"fib({n})")
    yield f"Seconds to evaluate fib({n}) by recursion", recursion.seconds
    work = workload(1_000 if quick else 1_000_000)
    (huge,) = race(arithmetic.job(work), repeats=1)
    agree(huge.digest.value() == work.value(), "the largest term")
    yield f"Seconds to build and rewrite a term of {len(work.steps):,} nodes", huge.seconds


def report(quick):
    small, large = (20, 200) if quick else (10_000, 100_000)
    columns = f"Work|µs a node at {small:,}|at {large:,}|Growth"
    yield from table(columns, _growth(small, large))
    yield from table("Measure|Figure", _others(quick))
    if not programs.GENERATOR.exists():
        yield from skipped("the rows on the transformer", "../shared/bench")
