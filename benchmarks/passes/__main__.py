"""Time some of the passes, or all: `python -m benchmarks.passes gradient lambda_lift`."""

from argparse import ArgumentParser

from . import report
from .workloads import WORKLOADS

parser = ArgumentParser(prog="python -m benchmarks.passes", description=__doc__)
parser.add_argument("names", nargs="*", metavar="PASS")
parser.add_argument("--quick", action="store_true", help="small inputs, to see that all runs")
args = parser.parse_args()
for name in set(args.names) - set(WORKLOADS):
    parser.error(f"there is no pass {name!r}; `termir passes` lists them")
for line in report(args.quick, args.names):
    print(line, flush=True)
