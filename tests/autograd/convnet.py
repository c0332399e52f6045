"""A small convnet and its training step, in `torch` or `pi`. As a script, it trains with pi."""

import json
import sys

import numpy as np

OPTIMIZERS = {
    "SGD": {"lr": 0.05, "momentum": 0.9, "weight_decay": 1e-4},
    "AdamW": {"lr": 3e-3},
}


def batches():
    """Fifty batches of images, in which the class says which row is brighter."""
    random = np.random.default_rng(0)
    for _ in range(50):
        labels = random.integers(0, 4, 8)
        images = random.standard_normal((8, 1, 8, 8)).astype(np.float32)
        images[np.arange(8), 0, 2 * labels] += 2
        yield images, labels


def build(t):
    nn = t.nn
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 6, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(96, 4)),
    )


def stepper(t, model, name):
    optimizer = getattr(t.optim, name)(model.parameters(), **OPTIMIZERS[name])

    def step(images, labels):
        optimizer.zero_grad()
        loss = t.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def main(checkpoint):
    sys.modules["torch"] = None  # Importing it now raises.
    import pi

    model, curves = build(pi), {}
    model.load_state_dict(pi.load(checkpoint))
    for name in OPTIMIZERS:
        step = pi.export(stepper(pi, model, name), next(batches())).compile("reference")
        curves[name] = [float(step(*batch)) for batch in batches()]
    print(json.dumps(curves))


if __name__ == "__main__":
    main(sys.argv[1])
