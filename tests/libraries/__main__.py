"""Runs torchvision's and timm's models on pi against PyTorch, and writes the coverage page."""

import argparse
import re
import sys

from tests.libraries import page
from tests.libraries.catalog import EXPECTED_FAILURES, all_models, run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.libraries", description=__doc__)
    parser.add_argument("pattern", nargs="?", help="only models that match, such as 'timm.*vit'")
    parser.add_argument("--resume", action="store_true", help="skip models whose last run passed")
    parser.add_argument("--export-only", action="store_true", help="stop before compiling")
    options = parser.parse_args()
    models = [model for model in all_models() if re.search(options.pattern or "", str(model))]
    if not models:
        parser.error(f"no model matches {options.pattern!r}")

    pending = [model for model in models if not (options.resume and model.passed())]
    if options.export_only:
        run(pending, "--export-only")
        return
    run(pending)
    if options.pattern is None:
        page.write(models)
    surprises = [model for model in models if model.passed() == (str(model) in EXPECTED_FAILURES)]
    for model in surprises:
        print(model, model.result().get("traceback") or model.result(), sep="\n", file=sys.stderr)
    print(f"{sum(model.passed() for model in models)} of {len(models)} models match PyTorch")
    if surprises:
        sys.exit(f"EXPECTED_FAILURES is wrong about {', '.join(map(str, surprises))}")


if __name__ == "__main__":
    main()
