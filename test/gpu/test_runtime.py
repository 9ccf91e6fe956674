"""Graphs, streams and memory, seen through the stand-in's log of driver calls."""

import json
from collections import Counter
from pathlib import Path

import pytest

BOTH_WAYS = pytest.mark.parametrize("flags", [(), ("--no-cuda-graph",)], ids=["graph", "streams"])
PAGE = 64 << 10

# Independent branches, which run on several streams, and a step that joins them.
BRANCHES = """
var f = Jit((Tensor<float32> a, Tensor<float32> b, Tensor<float32> c, float32 s) ->
    a.cumsum(0) + (b * s).cumsum(0) + c.cumsum(0));
var a = Tensor.full<float32>([3], 1);
var b = Tensor.full<float32>([3], 2);
var c = Tensor.full<float32>([3], 4);
"""


def names(calls):
    return Counter(call.name for call in calls)


def test_a_graph_is_instantiated_once_and_only_changed_nodes_are_updated(traced):
    run = traced(
        BRANCHES
        + """
        var other = Tensor.full<float32>([3], 5);
        Runtime.synchronize();
        f(a, b, c, 1);
        Runtime.synchronize();
        for (int64 i = 0; i < 10; i++) f(a, b, c, 1);
        Runtime.synchronize();
        f(a, b, c, 2);
        Runtime.synchronize();
        f(a, b, other, 2);
        Runtime.synchronize();
        System.stdout.println(f(a, b, other, 2));
        """
    )
    assert run.stdout == "[10, 20, 30]\n"
    _, first, same, scalar, pointer, *_ = map(names, run.phases())
    assert first["cuGraphInstantiateWithFlags"] == 1
    assert first["cuGraphAddKernelNode"] >= 5
    assert same == {"cuGraphLaunch": 10}
    assert scalar == pointer == {"cuGraphExecKernelNodeSetParams": 1, "cuGraphLaunch": 1}


def test_results_of_one_size_keep_their_addresses(traced):
    run = traced("""
        var both = Jit((Tensor<int64> t) -> [t.cumsum(0), (t * t).cumsum(0)]);
        var t = Tensor.of([1L, 2]);
        for (int64 i = 0; i < 2; i++) both(t);
        Runtime.synchronize();
        for (int64 i = 0; i < 10; i++) { var outlives = both(t)[i % 2]; }
    """)
    assert names(run.phases()[1]) == {"cuGraphLaunch": 10}


def test_streams_replace_the_graph(traced):
    run = traced(BRANCHES + "System.stdout.println(f(a, b, c, 1));", "--no-cuda-graph")
    assert run.stdout == "[7, 14, 21]\n"
    called = names(run.calls)
    assert called["cuStreamCreate"] >= 2
    assert called["cuStreamWaitEvent"] >= 2
    assert not [name for name in called if "Graph" in name]


@BOTH_WAYS
def test_calls_in_flight_stay_in_order(traced, run_source, flags):
    source = (
        BRANCHES
        + """
        // Nothing within this plan joins its streams.
        var update = Jit((Tensor<float32> p, Tensor<float32> q, Tensor<float32> r) ->
            [p.cumsum(0), q.cumsum(0), r.cumsum(0)]);
        for (int64 i = 1; i <= 6; i++) {
            var next = update(a, b, c);
            a = f(next[1], next[2], next[0], (float32) i) % 64;
            b = a + 1;
            c = a + Tensor.of([1f, 2, (float32) i]);
        }
        System.stdout.println("{} {} {} {}", a, b, c, Runtime.kernelLaunches());
        """
    )
    wanted = run_source(source).stdout
    for seed in range(3):
        assert traced(source, *flags, SEED=seed).stdout == wanted


def test_tensors_move_by_the_page_and_only_when_touched(traced):
    run = traced("""
        int64 before = 0;
        static int64 moved(int64 since) {
            System.stdout.println(Runtime.transferredBytes() - since);
            return Runtime.transferredBytes();
        }
        var x = Tensor.zeros<int64>([10, 8192]);
        for (int64 i = 0; i < 3; i++) x = x + 1;
        var turned = x.slice(1, 0, 9).transpose().reshape([-1]) * 2;
        before = moved(before);
        for (int64 i = 0; i < 8192; i++) assert(x.get2(4, i) == 3);
        before = moved(before);
        x.slice(1, 0, 2) + 1;
        before = moved(before);
        x.set2(7, 0, 9);
        x.set2(7, 1, 9);
        before = moved(before);
        x.slice(1, 0, 2) + 1;
        x.slice(1, 0, 2) + 1;
        before = moved(before);
        x.index(0, 0).assign(5);
        assert(x.get2(4, 0) == 3 && x.get2(7, 1) == 9 && x.get2(7, 2) == 3);
        before = moved(before);
        var data = Tensor.of(heap int64[81920]);
        data.slice(0, 8192, 8200) + 1;
        before = moved(before);
        System.stdout.println(Runtime.deviceName() != "cpu");
    """)
    assert run.stdout.split() == [*(str(n * PAGE) for n in (0, 1, 0, 1, 1, 0, 1)), "true"]
    assert sum(call.amount for call in run.calls if "Memcpy" in call.name) == 4 * PAGE


def test_the_cpu_is_a_device_too(run_source):
    run = run_source("""
        Tensor.ones<float32>([4]).get1(0);
        Runtime.synchronize();
        System.stdout.println("{} {}", Runtime.deviceName(), Runtime.transferredBytes());
    """)
    assert run.stdout == "cpu 0\n"


@BOTH_WAYS
def test_the_host_sees_what_it_does_on_the_cpu(oblea, simulated, tmp_path, flags):
    def outcome(run, folder, *flags):
        folder.mkdir()
        process = run("run", *flags, Path(__file__).with_name("host_touches.oblea"), cwd=folder)
        assert process.returncode == 0, process.stderr
        return process.stdout, {file.name: file.read_bytes() for file in folder.iterdir()}

    cpu = outcome(oblea, tmp_path / "cpu")
    assert len(cpu[1]) == 3
    assert outcome(simulated, tmp_path / "gpu", "--target=cuda", *flags) == cpu


def test_copies_of_every_size_arrive(traced):
    # More than the page-locked buffer holds, in pieces that fit it and in pieces that do not.
    run = traced("""
        import oblea.data.Data;
        var ends = Jit((Tensor<int64> t) -> t.slice(0, 0, 1) + t.slice(0, -1, t.size()));
        var total = Tensor.zeros<int64>([1]);
        for (int64 i = 1; i <= 12; i++) {
            var items = heap int64[i < 12 ? 125000 : 300000];
            items[0] = i;
            items[items.count() - 1] = 100 * i;
            total = total + ends(Tensor.of(items));
        }
        System.stdout.println(total);
        Data.saveNpy("large.npy", Tensor.arange<int64>(140000));
        System.stdout.println(Data.npy<int64>("large.npy"));
    """)
    assert run.stdout == "[7878]\n[0, 1, 2, ..., 139997, 139998, 139999]\n", run.stderr


def test_the_host_does_not_run_far_ahead(traced):
    run = traced("var x = Tensor.ones<float32>([4]); for (int64 i = 0; i < 3000; i++) x = x + 1;")
    ahead = most = 0
    for call in run.calls:
        ahead += (call.name == "cuLaunchKernel") - call.name.startswith("kernel:")
        most = max(most, ahead)
    assert 100 < most <= 1000
    assert ahead == 0
    assert names(run.calls)["cuMemAlloc"] == 2


def test_idle_blocks_and_arenas_make_room(traced):
    # Each plan's arena holds an array of 3 MB, and each tensor has a size of its own.
    run = traced(
        """
        var first = Jit((int64[] items, Tensor<int64> t) ->
            Tensor.of(items).slice(0, 0, 2) + t.slice(0, 0, 2) + Tensor.of([10L, 20]));
        for (int64 round = 0; round < 2; round++) {
            for (int64 n = 0; n < 3; n++) {
                var items = heap int64[375000 + n];
                items[1] = n;
                System.stdout.print(first(items, Tensor.of(heap int64[200000 + 50000 * n])));
            }
        }
        """,
        MEMORY=8 << 20,
    )
    assert run.stdout == "[10, 20][10, 21][10, 22]" * 2, run.stderr
    assert [call for call in run.calls if call.name == "cuMemAlloc" and call.result]


def test_the_pool_is_bounded(traced):
    # The check fails, so each result is allocated but never computed.
    session = """
        static Tensor<float32> large(Tensor<float32> t, int64 n) {
            assert(t.sum() < 0);
            return t.broadcastTo([n, 1 << 20]) + t.sum();
        }
        var f = Jit(large);
        var t = Tensor.of([1f]);
    """ + "".join(f"f(t, {n});\n" for n in range(64, 128, 8))
    run = traced(session, command="repl")
    assert run.stderr.count("ERROR_ASSERT") == 8
    held = most = 0
    for call in run.calls:
        held += call.amount * {"cuMemAlloc": 1, "cuMemFree": -1}.get(call.name, 0)
        most = max(most, held)
    assert 1 << 30 < most < 2 << 30


def test_forgotten_plans_are_freed(traced):
    session = BRANCHES + ":emit fused f(a, b, c, 1);\n:emit ptx f(a, b, c, 1);\nf(a, b, c, 1)\n"
    run = traced(session, command="repl")
    assert run.returncode == 0, run.stderr
    assert ".visible .entry" in run.stdout
    assert run.stdout.splitlines()[-1].startswith("[7, 14, 21]")
    called = names(run.calls)
    assert called["cuGraphExecDestroy"] == called["cuGraphDestroy"] >= 1
    assert called["cuModuleUnload"] >= 1


def test_explain_times_each_step_with_events(traced):
    run = traced(BRANCHES + "f(a, b, c, 1); f(a, b, c, 2);", "--json", command="explain")
    (plan,) = (report["plan"] for report in json.loads(run.stdout)["plans"])
    assert plan["timedReplays"] == 2
    assert names(run.calls)["cuEventElapsedTime"] == 2 * len(plan["steps"])
    assert all(time < 2**62 for time in plan["stepTimes"])
