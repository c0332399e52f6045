"""What the comparisons with independent implementations share."""

import torch


def scrambled(model):
    """The model in eval mode, with weights by which each layer and bias shows in its output."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
            else:
                weight.normal_(mean=1 if name.endswith("weight") else 0, std=0.2)
    return model.eval()


def assert_lowers_everywhere(program):
    for target in ("tosa", "stablehlo"):
        module = program.lower(target).module
        ops = {op.name for op in module.body.operations[0].regions[0].blocks[0].operations}
        assert f"{target}.add" in ops
        assert not [name for name in ops if name.startswith("torch")]
