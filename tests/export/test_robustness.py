"""Long-lived processes, threads, interruptions and misplaced tensors."""

import gc
import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pi
from pi import nn
from pi.mlir.utils import mlir_mod_ctx, ones
from tests.comparing import assert_close, in_child, randn

X = randn(2, 8)


def small_model():
    return nn.Sequential(nn.Linear(8, 64), nn.BatchNorm1d(64), nn.GELU(), nn.Linear(64, 8))


def resident_megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def test_a_thousand_exports_do_not_grow_memory():
    def growth():
        def export_many(count):
            for at in range(count):
                weights = ("embedded", "external")[at % 2]
                pi.export(small_model(), (pi.TensorSpec(("batch", 8)),), weights=weights)

        pi.manual_seed(0)  # Far along the stream, weights take longer to draw.
        export_many(100)
        before = resident_megabytes()
        export_many(1000)
        return resident_megabytes() - before

    assert in_child(growth) < 2


def test_eight_threads_each_get_their_own_ir():
    model, barrier = small_model().eval(), threading.Barrier(8)

    def export(rows):
        def forward(x):
            for _ in range(10):
                x = model(x) * rows
            return x

        return str(pi.export(forward, (pi.TensorSpec((rows, 8)),), weights="external"))

    def export_together(rows):
        barrier.wait()
        return {export(rows) for _ in range(5)}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(export_together, range(11, 19)))
    finally:
        sys.setswitchinterval(interval)
    assert found == [{export(rows)} for rows in range(11, 19)]


@pytest.mark.parametrize("stop", [lambda: 1 / 0, lambda: signal.raise_signal(signal.SIGINT)])
def test_an_interrupted_trace_leaves_the_next_one_sound(stop):
    model = small_model()
    expected = str(pi.export(model, (X,)))
    handle = model[2].register_forward_hook(lambda *_: stop())
    with pytest.raises((ZeroDivisionError, KeyboardInterrupt)), pi.no_grad():
        pi.export(model, (X,))
    handle.remove()
    assert pi.is_grad_enabled()
    assert pi.mlir.ir.Context.current is None
    assert model[1].num_batches_tracked.item() == 0
    assert str(pi.export(model, (X,))) == expected


@pytest.mark.parametrize(
    "use",
    [
        lambda kept: kept + 1,
        lambda kept: kept.numpy(),
        lambda kept: kept.add_(1),
        lambda kept: kept.to_mlir(),
        lambda kept: pi.ones(2, 8).copy_(kept),
        lambda kept: pi.export(lambda x: x + kept, (X,)),
        lambda kept: pi.export(lambda x: kept, (X,)),
    ],
)
def test_a_tensor_kept_after_its_trace_raises(use):
    kept = []
    pi.export(lambda x: kept.append(x * 2), (X,))
    gc.collect()
    assert kept[0].shape == (2, 8)
    with pytest.raises(pi.TraceError, match="after its trace ended"):
        use(kept[0])


def test_a_tensor_or_a_size_carried_into_another_trace_raises():
    with mlir_mod_ctx():
        outer = ones(8) * 2
        with pytest.raises(pi.TraceError, match="another trace"):
            pi.export(lambda x: x + outer, (X,))
        with ThreadPoolExecutor(1) as pool, pytest.raises(pi.TraceError, match="another trace"):
            pool.submit(pi.export, lambda x: x + outer, (X,)).result()

    sizes = []
    pi.export(lambda x: sizes.append(x.shape[0]), (pi.TensorSpec(("n",)),))
    with pytest.raises(pi.TraceError, match="another trace"):
        pi.export(lambda x: x * sizes[0], (X,))


def test_long_chains_of_views_and_recipes_need_no_deep_stack():
    view = total = pi.zeros(3)
    for _ in range(20000):
        view, total = view.view(3), total + 1
    assert_close(total.numpy(), view.numpy() + 20000)
    del view, total


def test_random_numbers_come_at_once_after_a_huge_deferred_model():
    def draws():
        nn.Linear(10**6, 10**6)
        return pi.rand(1000).numpy(), pi.rand(1000).numpy()

    first, second = in_child(draws, timeout=30)
    assert abs(first.mean() - 0.5) < 0.05
    assert (first != second).all()


def test_a_converted_value_keeps_its_module_alive():
    with mlir_mod_ctx():
        value = (ones(2) + 1).to_mlir()
    gc.collect()
    assert "torch.aten.add" in str(value)


def test_a_dropped_program_is_freed_without_the_collector():
    model, traces = small_model().eval(), []

    def forward(x):
        traces.append(weakref.ref(x._cell.trace))
        return model(x)

    gc.disable()
    try:
        pi.export(forward, (X,), weights="external")
        assert traces[0]() is None
    finally:
        gc.enable()
