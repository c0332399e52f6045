"""Large models stay small in memory. Each case runs in a new process, which reads its own use."""

import subprocess
import sys
import textwrap

PRELUDE = """
import re, sys
import numpy as np
import pi

def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
"""


def run(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def test_a_llama_of_405_billion_parameters_exports_in_under_300_megabytes():
    parameters, peak = run("""
        config = pi.models.LlamaConfig(
            vocab_size=128256, hidden_size=16384, intermediate_size=53248, num_hidden_layers=126,
            num_attention_heads=128, num_key_value_heads=8,
        )
        model = pi.models.Llama(config).eval()
        prompt = pi.TensorSpec((1, pi.Dim("length", max=2048)), pi.int64)
        token = pi.TensorSpec((1, 1), pi.int64)
        pi.export(model, {"prefill": (prompt,), "decode": (token,)}, weights="external")
        print(sum(parameter.numel() for parameter in model.parameters()), megabytes("VmHWM"))
    """)
    assert round(parameters / 1e9) == 406
    assert peak < 300


def test_saving_embedded_weights_as_bytecode_copies_none_to_the_heap(tmp_path):
    """The heap is capped at little more than it holds, so that any copy would fail."""
    (written,) = run(
        """
        import os, resource
        checkpoint, output = sys.argv[1:]
        model = pi.nn.Sequential(*(pi.nn.Linear(4096, 4096, bias=False) for _ in range(4)))
        pi.save({name: np.ones((4096, 4096), "f") for name in model.state_dict()}, checkpoint)
        pi.export(pi.nn.Linear(9, 9), (pi.TensorSpec((1, 9)),)).save(output)

        cap = int((megabytes("VmData") + 32) * 2**20)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        model.load_state_dict(pi.load(checkpoint))
        pi.export(model, (pi.TensorSpec((1, 4096)),)).save(output)
        print(os.path.getsize(output) / 2**20)
        """,
        tmp_path / "weights.safetensors",
        tmp_path / "program.mlirbc",
    )
    assert 256 < written < 257
