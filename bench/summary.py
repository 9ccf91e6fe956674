"""A whole run of the workloads: as Markdown, as JSON, and read back from that JSON."""

import json
from dataclasses import asdict
from pathlib import Path

from bench import report, targets
from bench.contenders import OBLEA
from bench.machine import Setup, setup_line
from bench.report import Result, Results
from bench.workloads import FURTHER, TABLE


def as_text(setup: Setup, results: Results) -> str:
    parts = [
        setup_line(setup),
        "Microseconds per call, with the result's allocation:",
        report.table(results, report.show_time, with_ratio=True),
        "Largest error against a wider type, relative to the largest value:",
        report.table(results, report.show_error),
        "Milliseconds for the first call, with compilation:",
        report.table(results, report.show_first_call),
    ]
    for kind, group in ("standard", TABLE), ("further", FURTHER):
        if first_calls := targets.first_call_speed_up(results, group):
            count, ratio = first_calls
            parts.append(
                f"JAX's first call takes {ratio:.2f}x as long as Oblea's "
                f"(geometric mean of {count} of the {len(group)} {kind} workloads)."
            )
    if verdicts := targets.judge(results):
        parts += ["Targets:", targets.table(verdicts)]
    return "\n\n".join(parts)


def as_json(setup: Setup, results: Results) -> str:
    verdicts = [asdict(each) for each in targets.judge(results)]
    whole = {"setup": setup, "workloads": report.as_rows(results), "targets": verdicts}
    return json.dumps(whole, indent=2)


def load(path: Path) -> tuple[Setup, Results]:
    """Reads only what was measured, so that a saved run is judged by the present targets."""
    try:
        whole = json.loads(path.read_bytes())
        setup = {name: str(value) for name, value in whole["setup"].items()}
        results = {
            str(row["name"]): {
                name: Result(**{field: float(value) for field, value in figures.items()})
                for name, figures in row["results"].items()
            }
            for row in whole["workloads"]
        }
        for row in results.values():
            times = (
                time for each in row.values() for time in (each.microseconds, each.first_call_ms)
            )
            if OBLEA not in row or not all(0 < time < float("inf") for time in times):
                raise ValueError
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not the output of ./dev bench --json") from error
    return setup, results
