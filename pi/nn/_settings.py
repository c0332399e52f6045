"""The text that layers show in their `repr`."""


def settings(layer: object, *names: str) -> str:
    return ", ".join(f"{name}={getattr(layer, name)}" for name in names)
