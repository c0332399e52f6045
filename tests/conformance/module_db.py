"""Scores pi on PyTorch's `module_db`: python -m tests.conformance.module_db 'nn.(LSTM|GRU).*'

A sample constructs a module, loads PyTorch's weights and calls it. Its results, its buffers
afterwards, its `state_dict` keys and its repr must all match. The outcomes are `op_db`'s.
"""

import argparse
import collections
import pickle
import re

from tests.conformance import op_db
from tests.conformance.module_recording import record_module_db

CACHE = op_db.CACHE.with_name("module_db")


def entries():
    """The entries' names, once their samples have been recorded."""
    if not (done := CACHE / "done").exists():
        record_module_db(CACHE)
        done.touch()
    return sorted(path.stem for path in CACHE.glob("*.pkl"))


def failures(entry, mode="static", most=3, most_run=None):
    """Up to `most` samples that do not pass, as (outcome, description)."""
    samples = pickle.loads((CACHE / f"{entry}.pkl").read_bytes())
    if any(sample and not sample.function.module.exists() for sample in samples):
        return [("absent", entry)]
    return op_db.failures_of(samples, mode, most, most_run)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=str(op_db.OUTCOMES))
    parser.add_argument("pattern", help="a regular expression for whole entry names")
    modes = ["static", "dynamic", "iree", "tosa", "stablehlo"]
    parser.add_argument("--mode", choices=modes, default="static")
    parser.add_argument("--most", type=int, default=2, help="failures to show for each entry")
    options = parser.parse_args()
    names = [name for name in entries() if re.fullmatch(options.pattern, name)]
    op_db.warm_up()
    by_outcome = collections.defaultdict(list)
    for name in names:
        found = failures(name, options.mode, options.most)
        by_outcome[found[0][0] if found else "pass"].append(name)
        for outcome, detail in found:
            if outcome not in ("absent", "unrecorded"):
                print(f"{outcome:9} {name} {detail}", flush=True)
    for outcome, listed in by_outcome.items():
        print(f"{outcome}: {len(listed)}", *(() if outcome == "pass" else listed))


if __name__ == "__main__":
    main()
