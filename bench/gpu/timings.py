"""The timed parts of the check. Each adds what it finds to a `Findings`."""

import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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
from bench.gpu.processes import Failure, in_two_parts, output_of, progress
from bench.peers import with_numpy
from bench.timing import SHORTEST_GPU_BATCH, Round
from bench.workloads import Array, Workload

CORES = len(os.sched_getaffinity(0))
# By workload, samples of the right results.
Exact = dict[str, list[Array]]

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
        return 0.01 if self.small else 0.15


def start_peers(names: list[str], settings: Settings) -> list[tuple[str, Iterator[str]]]:
    """Compiling takes far longer than timing, so several processes share it where cores allow."""
    processes: list[tuple[str, Iterator[str]]] = []
    for peer in PEERS:
        shares = 1 if peer == "PyTorch" else max(min(CORES // 4, len(names)), 1)
        for share in range(shares):
            command = [sys.executable, "-m", "bench.gpu.peers", peer, str(settings.seconds)]
            command += names[share::shares]
            command += ["--small"] * settings.small + ["--on-cpu"] * settings.peers_on_cpu
            processes.append((peer, in_two_parts(command, json.dumps({"ready": True}))))
    return processes


def note_results(peer: str, output: str, exact: Exact, found: Findings) -> None:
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


def time_peers(workloads: list[Workload], settings: Settings, found: Findings) -> Exact:
    """Gives the right results too. A peer that fails is noted, and keeps what it got before."""
    names = [workload.name for workload in workloads]
    processes = start_peers(names, settings) if names and settings.with_peers else []
    progress("computing the right results" + ", while the peers compile" * bool(processes))
    with ThreadPoolExecutor(len(processes) + max(CORES // 4, 1)) as pool:
        starts = [pool.submit(next, parts) for _, parts in processes]
        exact = dict(zip(names, pool.map(with_numpy.exact_samples, workloads), strict=True))
    for (peer, parts), start in zip(processes, starts, strict=True):
        progress(f"timing {peer}")
        try:
            rest = next(parts)
        except Failure as failure:
            found.notes.append(f"{peer}: {failure}")
            rest = failure.output
        note_results(peer, start.result() + rest, exact, found)
    return exact


def time_workloads(workloads: list[Workload], settings: Settings, found: Findings) -> None:
    found.workloads = {workload.name: {} for workload in workloads}
    exact = time_peers(workloads, settings, found)
    for workload in workloads:
        progress(f"timing {workload.name}")
        for name, flags in FLAGS.items():
            command = contenders.oblea_command(
                workload, settings.seconds, *flags, shortest=SHORTEST_GPU_BATCH
            )
            try:
                result = contenders.read_round(output_of(command))
                found.workloads[workload.name][name] = report.Result.of(
                    [result], exact[workload.name]
                )
            except Failure as failure:
                found.failures.append(f"{name} on {workload.name}: {failure}")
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
