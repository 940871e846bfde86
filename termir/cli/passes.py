"""List the passes of every installed package, or describe some of them."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from inspect import Parameter

from termir.passes import get_pass, pass_names, pass_options, pass_summary


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PASS", help="also list the rules of these")


def main(args: Namespace) -> int:
    for name in args.names or pass_names():
        options = pass_options(name).parameters.values()
        shown = [
            o.name if o.default is Parameter.empty else f"{o.name}={o.default!r}" for o in options
        ]
        print(f"{name}({', '.join(shown)})" if shown else name, pass_summary(name), sep="\n    ")
        if args.names and all(option.default is not Parameter.empty for option in options):
            for rule in get_pass(name).rules:
                print(f"    - {rule.name}: {rule.lhs!r}")
    return 0
