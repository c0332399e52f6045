import importlib
from pathlib import Path

from tests.rewrites.harness import all_rewrites


def test_every_rewrite_has_an_example_and_names_its_fault():
    shown = {
        example.rewrite
        for path in Path(__file__).parent.glob("test_*.py")
        for example in getattr(
            importlib.import_module(f"tests.rewrites.{path.stem}"), "EXAMPLES", ()
        )
    }
    assert [rewrite.__name__ for rewrite in all_rewrites() - shown] == []
    assert [rewrite.__name__ for rewrite in all_rewrites() if not rewrite.__doc__] == []
