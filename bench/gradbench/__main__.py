"""Answers GradBench's messages: one line of JSON on standard output for each on standard input."""

import json
import sys
from functools import cache
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import oblea

from bench.gradbench.problems import PROBLEMS, Job


@cache
def program_of(module: str) -> oblea.Module:
    if module not in PROBLEMS:
        raise LookupError(f"there is no module {module!r}")
    return oblea.load(Path(__file__).with_name(f"{module}.oblea"))


def timed(job: Job) -> tuple[Any, int]:
    start = perf_counter_ns()
    result = job.call()
    return result, perf_counter_ns() - start


def evaluate(module: str, function: str, given: Any) -> dict[str, Any]:
    """The first call compiles, so it has a timing of another name."""
    program = program_of(module)
    job = PROBLEMS[module](program, function, given)
    wishes = given if isinstance(given, dict) else {}
    result, first = timed(job)
    output = job.report(result)
    del result
    timings: list[dict[str, Any]] = []
    total = 0
    while len(timings) < wishes.get("min_runs", 1) or total < wishes.get("min_seconds", 0) * 1e9:
        nanoseconds = timed(job)[1]
        timings.append({"name": "evaluate", "nanoseconds": nanoseconds})
        total += nanoseconds
    return {"output": output, "timings": [{"name": "first call", "nanoseconds": first}, *timings]}


def answer(message: dict[str, Any]) -> dict[str, Any]:
    try:
        match message["kind"]:
            case "start":
                return {"tool": "oblea", "config": {"threads": oblea.threads()}}
            case "define":
                program_of(message["module"])
                return {"success": True}
            case "evaluate":
                found = evaluate(message["module"], message["function"], message["input"])
                return {"success": True, **found}
            case _:
                return {}
    except (oblea.Error, LookupError, TypeError, ValueError) as error:
        return {"success": False, "error": f"{type(error).__name__}: {error}"}


def main() -> int:
    for number, line in enumerate(sys.stdin, 1):
        try:
            message = json.loads(line)
            identity = {"id": message["id"]}
        except (ValueError, LookupError, TypeError):
            print(f"line {number}: expected a JSON object with an id", file=sys.stderr)
            return 1
        print(json.dumps(identity | answer(message)), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
