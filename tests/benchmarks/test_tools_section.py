"""The benchmark of the tools runs. No speed is asserted."""

from benchmarks import tools


def test_a_tool_is_timed_through_its_api_and_its_command():
    *_, row = tools.report(quick=True, words=["Relay dump"])
    assert all(float(cell) > 0 for cell in row.split("|")[2:-1])
