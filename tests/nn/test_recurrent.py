import pytest
import torch

import pi
from tests.oracle import assert_matches, assert_module_matches, assert_refused, randn

X = randn(5, 3, 4)
NETWORKS = {
    "rnn": lambda t: t.nn.RNN(4, 2, 2, "relu", bias=False, batch_first=True),
    "gru": lambda t: t.nn.GRU(4, 2, 2, dropout=0.5).eval(),
    "lstm": lambda t: t.nn.LSTM(4, 6, 2, bidirectional=True, proj_size=2),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_networks(name, dynamic):
    others = () if dynamic else ("tosa", "stablehlo")
    assert_module_matches(NETWORKS[name], X, dynamic=dynamic, lower=others)
    assert repr(NETWORKS[name](pi)) == repr(NETWORKS[name](torch))


def test_cells_packing_and_functions():
    def build(t):
        class Model(t.nn.Module):
            def __init__(self):
                super().__init__()
                self.lstm, self.gru = t.nn.LSTM(4, 4, bidirectional=True), t.nn.GRU(4, 4)
                self.cells = t.nn.ModuleList(
                    [t.nn.RNNCell(4, 4), t.nn.GRUCell(4, 4), t.nn.LSTMCell(4, 4)]
                )

            def forward(self, x):
                rnn = t.nn.utils.rnn
                packed = rnn.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False)
                output, state = self.lstm(packed, (x[:2], x[2:4]))
                options = self.gru.all_weights[0], True, 1, 0.0, False, False
                return [
                    state,
                    rnn.pad_packed_sequence(output, True, -1.0, total_length=5),
                    [(cell(x[0]), cell(x[0, 0])) for cell in self.cells],
                    self.gru(x[:, 0], x[0, :1]),
                    t.gru(x, x[:1], *options, False),
                    t.gru(packed.data, packed.batch_sizes, x[:1], *options),
                    t.gru_cell(x[0], x[1], *options[0]),
                ]

        return Model()

    assert_module_matches(build, X)


def test_padding():
    def case(t, x):
        rnn, items = t.nn.utils.rnn, [x[:2, 0], x[:, 1], x[:1, 2]]
        return (
            rnn.pad_sequence(items, True, 7.0, "left"),
            rnn.unpack_sequence(rnn.pack_sequence(items, enforce_sorted=False)),
        )

    assert_matches(case, X)


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: t.nn.GRU(3, 2)(x),
        lambda t, x: t.nn.GRU(4, 2)(x[0, 0]),
        lambda t, x: t.nn.GRU(4, 2)(x[:0]),
        lambda t, x: t.nn.GRU(4, 2)(x.double()),
        lambda t, x: t.nn.GRU(4, 4)(x, x[:1, :1]),
        lambda t, x: t.nn.GRU(4, 2, proj_size=1),
        lambda t, x: t.nn.LSTMCell(4, 4)(x[0], (x[0], x[0, :1])),
        lambda t, x: t.nn.utils.rnn.pack_padded_sequence(x, [1, 2, 3]),
        lambda t, x: t.nn.utils.rnn.pack_padded_sequence(x, [2, 1, 0]),
    ],
)
def test_refusals(case):
    assert_refused(case, X)
