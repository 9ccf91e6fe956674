"""The timed parts of the check. Each adds what it finds to a `Findings`."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import contenders, report
from bench.contenders import OBLEA
from bench.gpu import sizes
from bench.gpu.driver import Driver, DriverError
from bench.gpu.findings import Bandwidth, Findings, Submission
from bench.gpu.peers import PEERS
from bench.gpu.processes import Failure, output_of, progress
from bench.peers import with_numpy
from bench.timing import SHORTEST_GPU_BATCH, Round
from bench.workloads import Array, Workload

STREAMS = f"{OBLEA} streams"
FLAGS = {OBLEA: ["--target=cuda"], STREAMS: ["--target=cuda", "--no-cuda-graph"]}


@dataclass(frozen=True)
class Settings:
    small: bool
    with_peers: bool
    peers_on_cpu: bool

    @property
    def seconds(self) -> float:
        """For each median."""
        return 0.01 if self.small else 0.25


def time_peer(
    peer: str, exact: dict[str, list[Array]], settings: Settings, found: Findings
) -> None:
    """A peer that fails is noted, and keeps the results that it got before."""
    command = [sys.executable, "-m", "bench.gpu.peers", peer, str(settings.seconds), *exact]
    command += ["--small"] * settings.small + ["--on-cpu"] * settings.peers_on_cpu
    try:
        output = output_of(command)
    except Failure as failure:
        found.notes.append(f"{peer}: {failure}")
        output = failure.output
    for line in output.splitlines():
        # A process that was stopped may have left half a line.
        with suppress(json.JSONDecodeError):
            match json.loads(line):
                case {"note": note}:
                    found.notes.append(f"{peer}: {note}")
                case {"version": version}:
                    found.setup[PEERS[peer]] = version
                case {"workload": name, "first_call": first, "median": median, "samples": samples}:
                    result = Round(first, median, [np.array(each) for each in samples])
                    found.workloads[name][peer] = report.Result.of([result], exact[name])


def time_workloads(workloads: list[Workload], settings: Settings, found: Findings) -> None:
    exact = {}
    for workload in workloads:
        progress(f"timing {workload.name}")
        exact[workload.name] = with_numpy.exact_samples(workload)
        row = found.workloads[workload.name] = {}
        for name, flags in FLAGS.items():
            command = contenders.oblea_command(
                workload, settings.seconds, *flags, shortest=SHORTEST_GPU_BATCH
            )
            try:
                result = contenders.read_round(output_of(command))
                row[name] = report.Result.of([result], exact[workload.name])
            except Failure as failure:
                found.failures.append(f"{name} on {workload.name}: {failure}")
    if workloads and settings.with_peers:
        for peer in PEERS:
            progress(f"timing {peer}")
            time_peer(peer, exact, settings, found)
    found.failures += [f"wrong result: {each}" for each in report.wrong_results(found.workloads)]


def compare_with_copy(
    driver: Driver, workloads: list[Workload], settings: Settings, found: Findings
) -> None:
    """After `time_workloads`."""
    bound = [each for each in workloads if sizes.WORKLOADS[each.name] in sizes.MEMORY_BOUND]
    if not bound:
        return
    progress("timing a copy")
    size = sizes.SMALL_COPY_BYTES if settings.small else sizes.COPY_BYTES
    try:
        copy = driver.copy_bandwidth(size, settings.seconds)
    except DriverError as error:
        found.failures.append(f"the copy: {error}")
        return
    found.copy_gigabytes_per_second = copy / 1e9
    for workload in bound:
        if result := found.workloads[workload.name].get(OBLEA):
            rate = sizes.bytes_moved(workload) / (result.microseconds * 1e-6)
            found.bandwidth[workload.name] = Bandwidth(rate / 1e9, rate / copy)


def time_submission(settings: Settings, found: Findings) -> None:
    progress("timing the submission of a plan")
    program = Path(__file__).resolve().with_name("submission.oblea")

    def run(flags: list[str], batches: int) -> list[float]:
        command = [contenders.oblea_binary(), "run", *flags, str(program), "--", str(batches)]
        return [float(word) for word in output_of(command).split()]

    try:
        *_, wanted = run(["--target=cpu"], 1)
        (kernels, graph, first), (_, streams, second) = (
            run(flags, 1 if settings.small else 200) for flags in FLAGS.values()
        )
    except Failure as failure:
        found.failures.append(f"submission: {failure}")
        return
    found.submission = Submission(int(kernels), graph * 1e6, streams * 1e6, streams / graph)
    if not (first == second and abs(first - wanted) <= 1e-4 * abs(wanted)):
        found.failures.append(f"submission: the results are {first} and {second}, not {wanted}")
