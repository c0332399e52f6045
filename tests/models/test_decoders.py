"""GPT-2 and Llama against transformers, through `from_pretrained` on what it saves."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import pi
from tests.oracle import assert_close, randint

LLAMA = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
CONFIGS = {
    "gpt2": lambda: transformers.GPT2Config(
        vocab_size=50, n_positions=24, n_embd=32, n_layer=2, n_head=4, initializer_range=0.2
    ),
    "llama": lambda: transformers.LlamaConfig(
        **LLAMA, num_key_value_heads=2, tie_word_embeddings=True
    ),
    "llama3": lambda: transformers.LlamaConfig(
        **LLAMA, attention_bias=True, rope_parameters=LLAMA3_ROPE
    ),
}
BATCH, LENGTH = pi.Dim("batch", max=3), pi.Dim("length", max=16)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(kind):
        torch.manual_seed(0)
        oracle = transformers.AutoModelForCausalLM.from_config(CONFIGS[kind]()).eval()
        oracle.save_pretrained(folder := tmp_path_factory.mktemp(kind))
        return folder, lambda ids: oracle(torch.from_numpy(ids)).logits.detach().numpy()

    return save


@pytest.mark.parametrize("kind", CONFIGS)
def test_forward_matches_and_lowers_everywhere(saved, kind):
    folder, oracle = saved(kind)
    ids = randint(2, 7, high=50)
    program = pi.export(pi.models.from_pretrained(folder), (ids,))
    assert_close(program.compile("reference")(ids), oracle(ids))
    assert "tosa.matmul" in str(program.lower("tosa"))
    assert "stablehlo.dot" in str(program.lower("stablehlo"))


@pytest.mark.parametrize(
    ("kind", "backend"), [("gpt2", "reference"), ("llama", "reference"), ("llama", "iree")]
)
def test_one_program_generates_for_any_batch_and_length(saved, kind, backend):
    folder, oracle = saved(kind)
    model = pi.models.from_pretrained(folder)
    model.allocate_cache(16, max_batch=3)
    prompts, tokens = (pi.TensorSpec((BATCH, size), pi.int64) for size in (LENGTH, 1))
    entry_points = {"decode": (tokens,), "forward": (prompts,), "prefill": (prompts,)}
    compiled = pi.export(model, entry_points, weights="external").compile(
        backend, parameters=model.state_dict()
    )
    for batch, length in [(3, 13), (1, 1), (2, 5)]:
        ids = randint(batch, length + 3, high=50)
        expected = oracle(ids)
        assert_close(compiled(ids), expected)
        assert_close(compiled.prefill(ids[:, :length]), expected[:, length - 1])
        for at in range(length, length + 3):
            assert_close(compiled.decode(ids[:, at : at + 1]), expected[:, at])

    with pytest.raises(pi.Error, match="same batch size"):
        compiled.decode(randint(1, 1))
    compiled.prefill(randint(1, 16))
    with pytest.raises(pi.Error, match="holds 16 tokens"):
        compiled.decode(randint(1, 1))


def test_the_example_generates_what_transformers_does(saved):
    spec = importlib.util.spec_from_file_location(
        "generate", Path(__file__).parents[2] / "examples/generate.py"
    )
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    folder, oracle = saved("gpt2")
    ids = [3, 1, 4]
    tokens = list(example.generate(example.compile_model(folder, 12, "reference"), ids, 8))
    for _ in range(8):
        ids = [*ids, int(oracle(np.array([ids]))[0, -1].argmax())]
    assert tokens == ids[3:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_layer": "2"}, "n_layer must be int"),
        ({"n_head": 0}, "n_head must be positive"),
        ({"n_layer": 3}, "h.2.ln_1.weight"),
        ({"model_type": "mamba"}, "'mamba' model"),
        ({"scale_attn_by_inverse_layer_idx": True}, "not supported"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(saved, change, message):
    folder, _ = saved("gpt2")
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(pi.Error, match=message):
        pi.models.from_pretrained(folder)
