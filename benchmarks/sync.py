"""Times whole processes side by side against synthetic accounts, and prints Markdown tables."""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
from importlib.metadata import version

from measure import ROOT, Script, Shape, measure

sys.path.append(str(ROOT))
from tests.support.environments import programs

# Without the tests' libraries, some of which dlt and Arrow would import if they found them.
PYTHON, COMMAND = (str(programs("benchmark") / name) for name in ("python", "runtype-evals"))
SYNC = (COMMAND, "sync")

# What each contender must have loaded: cases, results and steps.
_NESTED = [
    f"select count(*) from runtype.{name}" for name in ("suites__cases", "scores__cases", "results__steps")
]
_OURS = [f"select count(*) from runtype.{name}" for name in ("cases", "case_results", "run_steps")]
_FLOOR = [
    "select sum(len(cases)) from runtype.suites",
    "select sum(len(cases)) from runtype.scores",
    "select sum(len(json_extract(to_json(resultsByRecord), '$.*[*].stepResultId'))) from runtype.results",
]
_QUERIES = {"tuned": _NESTED, "floor": _FLOOR, "plain": _OURS}


def counts(shape, queries=_OURS):
    cases = shape.suites * shape.cases
    expected = [cases, cases * shape.runs, cases * shape.runs * shape.steps]
    return {query: count for query, count in zip(queries, expected, strict=True) if count}


def ours(shape, *flags, idle=False):
    command = (*SYNC, *flags, *(("--destination", "postgres") if shape.postgres else ()))
    return Script(dict.fromkeys(["ours", "ours, idle"] if idle else ["ours"], command), counts(shape))


def rival(shape, name, idle=False):
    command = (PYTHON, ROOT / "benchmarks/rivals.py", name, *(["--history"] if shape.runs else []))
    expected = counts(shape, _QUERIES[name])
    return Script(dict.fromkeys([name, f"{name}, idle"] if idle else [name], command), expected)


class Scenarios:
    """Each public method is a scenario, and returns rows of (what, measured, target)."""

    def __init__(self, repeats, scale):
        self._repeats, self._scale = repeats, scale

    def no_history(self):
        """300 suites of 100 cases, 100 ms a request, `--no-history`"""
        shape = Shape(self._scaled(300), 100, delay=0.1)
        return self._race(shape, {"tuned": "at least 2.2", "floor": "at most 1.15"}, "--no-history")

    def default(self):
        """300 suites of 100 cases, 100 ms a request, default settings"""
        shape = Shape(self._scaled(300), 100, delay=0.1)
        return self._race(shape, {"tuned": "at least 2", "floor": ""})

    def backfill(self):
        """1,000 runs of 50 cases, no latency"""
        targets = {"tuned": "at least 2", "floor": "", "plain": "at most 1.2"}
        return self._race(Shape(self._scaled(100), 50, 10), targets)

    def postgres(self):
        """1,000 runs of 50 cases into Postgres, no latency"""
        targets = {"tuned": "at least 2", "plain": "at most 1.2"}
        return self._race(Shape(self._scaled(100), 50, 10, postgres=True), targets)

    def tiny_suites(self):
        """500 suites of 2 cases and one run"""
        return self._race(Shape(self._scaled(500), 2, 1), {"tuned": "at least 1.5"})

    def more_suites(self):
        """150 and 1,500 suites of 200 cases, synced and exported once each"""
        return self._growth({f"{count:,} suites": Shape(self._scaled(count), 200) for count in (150, 1500)})

    def more_runs(self):
        """1,000 and 10,000 runs of 50 cases, synced and exported once each"""
        shapes = {f"{100 * runs:,} runs": Shape(self._scaled(100), 50, runs) for runs in (10, 100)}
        return self._growth(shapes)

    def slow_backfill(self):
        """300 runs of 50 cases, 100 ms a request"""
        return self._race(Shape(self._scaled(30), 50, 10, delay=0.1), {"tuned": "", "floor": ""})

    def large_answers(self):
        """One suite of 88 MiB and sixteen of them, once each"""
        shapes = (Shape(count, self._scaled(173), messages=1000) for count in (1, 16))
        one, many = (self._once(f"{shape.suites} of them", shape).megabytes for shape in shapes)
        return [("Peak MiB for one", one, "at most 1,024"), ("Peak MiB for sixteen", many, "at most 2,048")]

    def idle(self):
        """An idle sync of 50 suites, with no runs and with 100,000 runs stored"""
        seconds = []
        for runs in (0, self._scaled(2000)):
            shape, name = Shape(50, 1, runs), f"idle with {50 * runs:,} runs"
            script = Script({name: SYNC}, counts(shape), preparation=SYNC)
            seconds.append(measure(shape, [script], self._repeats)[name].seconds)
        return [("Seconds more with the runs", seconds[1] - seconds[0], "at most 3")]

    def snowflake(self):
        """Logins and statements, counted on the emulator"""
        output = subprocess.check_output([sys.executable, "-m", "benchmarks.snowflake_counts"], cwd=ROOT)
        return [(name, count, "") for name, count in json.loads(output).items()]

    def conversations(self):
        """20 suites of 50 cases of 100 messages"""
        return self._race(Shape(self._scaled(20), 50, messages=100), {"tuned": ""})

    def many_runs(self):
        """One suite of 3 cases with 2,000 runs"""
        return self._race(Shape(1, 3, self._scaled(2000)), {"tuned": ""})

    def agents(self):
        """50 runs of 20 cases, each of 15 steps with 3 tool calls"""
        return self._race(Shape(self._scaled(10), 20, 5, steps=15), {"tuned": ""})

    def commands(self):
        """The plain source and every command, on 10 and on 3,000 runs of 50 cases"""
        words = [
            *("status", "check", "gate", "compare agentver_0 agentver_1", "export out", "sync --export out"),
            *("import out --dataset copy", "forget --tenant tenant_3 --yes", "--help"),
        ]
        ratios = []
        for shape in (Shape(2, 50, 5), Shape(self._scaled(100), 50, 30)):
            print(f"| {shape.suites * shape.runs:,} runs | | | | |")
            own = ours(shape, idle=True)
            own.commands.update({f"`{line}`": (COMMAND, *line.split()) for line in words})
            found = measure(shape, [own, rival(shape, "plain", idle=True)], self._repeats)
            ratios.append(("plain / ours", found["plain"].seconds / found["ours"].seconds, ""))
        return ratios

    def _scaled(self, count):
        return math.ceil(count * self._scale)

    def _race(self, shape, targets, *flags):
        scripts = [ours(shape, *flags), *(rival(shape, name) for name in targets)]
        seconds = {name: timing.seconds for name, timing in measure(shape, scripts, self._repeats).items()}
        rows = []
        for name, target in targets.items():
            above, below = ("ours", name) if name == "floor" else (name, "ours")
            rows.append((f"{above} / {below}", seconds[above] / seconds[below], target))
        return rows

    def _growth(self, shapes):
        small, large = (self._once(name, shape, "--export", "out") for name, shape in shapes.items())
        return [
            ("Growth of time", large.seconds / small.seconds, "at most 10"),
            ("Growth of peak memory", large.megabytes / small.megabytes, "at most 1.5"),
        ]

    def _once(self, name, shape, *flags):
        return measure(shape, [Script({name: (*SYNC, *flags)}, counts(shape))], repeats=1)[name]


SCENARIOS = {
    name.replace("_", "-"): method for name, method in vars(Scenarios).items() if not name.startswith("_")
}


def main(names, repeats, scale):
    versions = ", ".join(f"{name} {version(name)}" for name in ("dlt", "duckdb"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}; medians of {repeats}")
    print("" if scale == 1 else f"Scaled to {scale:g} of the sizes below, so the targets don't apply.\n")
    print("| Process | Seconds | Range | Peak MiB | Requests |\n|---|---:|---:|---:|---:|")
    results = {}
    for name in names:
        print(f"| **{name}**: {SCENARIOS[name].__doc__} | | | | |", flush=True)
        results[name] = SCENARIOS[name](Scenarios(repeats, scale))
    print("\n| Scenario | Figure | Measured | Target |\n|---|---|---:|---|")
    for name, rows in results.items():
        for what, measured, target in rows:
            print(f"| {name} | {what} | {round(measured, 2):g} | {target} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a fraction of each size, for a quick trial")
    arguments = parser.parse_args()
    main(arguments.only, arguments.repeats, arguments.scale)
