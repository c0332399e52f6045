"""Every public name is a promise, so adding or removing one must be deliberate.

To record a new one: python -m tests.test_public_names
"""

import importlib
import pkgutil
import textwrap
from pathlib import Path

import pi

PINNED = Path(__file__).with_name("public_names.txt")


def _public(names):
    return sorted(name for name in names if not name.startswith("_"))


def public_names():
    """The names of each public module, and the members of `pi`'s own classes and of `Module`."""
    found = (module.name for module in pkgutil.walk_packages(pi.__path__, "pi."))
    modules = [pi, *(importlib.import_module(name) for name in found if "._" not in name)]
    names = {x.__name__: _public(getattr(x, "__all__", None) or vars(x)) for x in modules}
    names["pi.ops"] = _public(pi.ops.__all__)
    for owner in [*(f"pi.{name}" for name in names["pi"]), "pi.nn.Module"]:
        value = pkgutil.resolve_name(owner.replace(".", ":", 1))
        if isinstance(value, type):
            own = [cls for cls in value.__mro__ if cls.__module__.partition(".")[0] == "pi"]
            names[owner] = _public({name for cls in own for name in vars(cls)})
    return {owner: members for owner, members in sorted(names.items()) if members}


def test_the_public_names_are_the_pinned_ones():
    sections = (section.split() for section in PINNED.read_text().split("\n\n"))
    pinned = {f"{owner[:-1]}.{name}" for owner, *names in sections for name in names}
    actual = {f"{owner}.{name}" for owner, names in public_names().items() for name in names}
    assert {"removed": pinned - actual, "added": actual - pinned} == {
        "removed": set(),
        "added": set(),
    }


if __name__ == "__main__":
    sections = (
        f"{owner}:\n{textwrap.fill(' '.join(x), 100)}" for owner, x in public_names().items()
    )
    PINNED.write_text("\n\n".join(sections) + "\n")
