"""A seeded sample of `op_db`'s gradients. `tests.conformance.gradients` scores them all."""

import pytest

from tests.conformance import gradients, recording

ENTRIES = """__getitem__ addmm amax cat clamp cumprod einsum gather index_put matmul pow prod sort
    split std unfold nn.functional.avg_pool1d nn.functional.conv_transpose1d
    nn.functional.group_norm nn.functional.pad.reflect""".split()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    recording.record_op_db(
        path := tmp_path_factory.mktemp("op_db"), "float32", ENTRIES.__contains__
    )
    return path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", ENTRIES)
def test_gradients_match_pytorch(entry, folder):
    recorded = gradients.record(folder / f"{entry}.float32.pkl")[:3]
    assert recorded
    assert gradients.failures_of(recorded) == []
