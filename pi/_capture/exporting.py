"""`pi.export`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from torch_mlir import ir

from pi._base import errors, mapping, trees
from pi._capture import calling, refusals, undecided
from pi._capture.calling import Entry
from pi._capture.function import FunctionTrace, Outcome
from pi._capture.memory import Moment
from pi._capture.model import Survey
from pi._capture.weights import MODES, WeightMode, Weights, guessing_strides
from pi._core import _C, context
from pi._core.entry import watched
from pi._ir import locations
from pi._program import signature, specs
from pi._program.program import Program
from pi._program.signature import Signature
from pi.nn._module import Module

if TYPE_CHECKING:
    from pi._capture.carrying import Plan
    from pi._capture.flow.conversion import Conversion
    from pi._capture.outline import Outliner

_Arguments = tuple[Any, ...] | list[Any]


def export(
    model: Callable[..., Any],
    args: _Arguments | Mapping[str, _Arguments],
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str = "forward",
    weights: WeightMode = "embedded",
    outline: Iterable[type[Module]] = (),
) -> Program:
    """Traces a model, or any callable, into a `Program`. The model is left as it was.

    `args` holds `TensorSpec`s, arrays or tensors, of which only shape and dtype count, nested in
    any containers; other values are constants. A dict of method name to such a tuple exports
    several entry points over the same weights and state, and then `kwargs` is keyed likewise.

    `weights` is "embedded" (in the module), "external" (named globals, read from a parameter
    file at run time) or "inputs" (leading arguments).

    Each class of module in `outline` becomes one function, which is called once for each layer,
    with that layer's weights. Layers that differ in their ops or shapes get a function each.
    """
    if weights not in MODES:
        raise errors.ValueError(f"weights must be one of {MODES}, not {weights!r}")
    entries = _entries(model, args, kwargs or {}, name)
    if classes := _module_classes(outline):
        entries = {key: entry._replace(outline=classes) for key, entry in entries.items()}
    sizes = specs.Sizes.of(spec for entry in entries.values() for spec in entry.specs)
    return _export_with_control_flow(model, entries, sizes, weights)


def _export_with_control_flow(
    model: object, entries: dict[str, Entry], sizes: specs.Sizes, mode: str
) -> Program:
    """Traces again for as long as that shows more functions to convert."""
    conversion: Conversion | None = None
    fallback: refusals.Suspect | None = None  # It serves if converting on suspicion fails.
    while True:
        with refusals.noting() as noted, refusals.suspecting() as suspicions:
            try:
                outcome: Program | Exception = _export(model, entries, sizes, mode)
            except Exception as error:
                outcome = error
            if isinstance(outcome, errors.TraceError) and conversion is None and sizes.dims:
                outcome = _if_all_ways_agree(model, entries, sizes, mode, noted) or outcome
            if (requests := refusals.requests_for_values(noted)) or suspicions:
                from pi._capture.flow.conversion import Conversion

                conversion = conversion or Conversion()
                entries = {key: x._replace(redirect=conversion) for key, x in entries.items()}
                if conversion.learn_from(requests):
                    continue
                if conversion.mark(suspicion.stack for suspicion in suspicions):
                    if isinstance(outcome, Program):
                        fallback = refusals.Suspect(outcome, list(noted), list(suspicions))
                    continue
                conversion.warn_of_unconverted(suspicions)
            if isinstance(outcome, Program):
                refusals.warn_of_swallowed(noted)
                return outcome
            if fallback is None:
                raise outcome
            return fallback.accepted(outcome)


def _module_classes(outline: object) -> tuple[type, ...]:
    if isinstance(outline, (str, Module)) or not isinstance(outline, Iterable):
        outline = [outline]
    classes = []
    for given in outline:
        if not isinstance(given, type) or not issubclass(given, Module):
            found = given.__name__ if isinstance(given, type) else f"a {type(given).__name__}"
            raise errors.TypeError(
                f"outline takes subclasses of nn.Module, such as (Block,), not {found}"
            )
        classes.append(given)
    return tuple(classes)


def _outliner(entries: dict[str, Entry]) -> Outliner | None:
    if not (classes := next(iter(entries.values())).outline):
        return None
    from pi._capture.outline import Outliner

    return Outliner(classes)


def _if_all_ways_agree(
    model: object,
    entries: dict[str, Entry],
    sizes: specs.Sizes,
    mode: str,
    noted: list[errors.Error],
) -> Program | None:
    """The program, if no branch on a size makes a difference. `noted` then starts anew."""
    light = "external" if mode == "embedded" else mode  # It reads no weight's data.
    with refusals.noting():
        if not undecided.all_ways_agree(lambda: str(_export(model, entries, sizes, light).module)):
            return None
    noted.clear()
    with undecided.answering([]):
        return _export(model, entries, sizes, mode)


def _export(model: object, entries: dict[str, Entry], sizes: specs.Sizes, mode: str) -> Program:
    survey = _survey(model, entries)
    if survey.has_lazy_modules:  # Their weights come to be in a first trace.
        _attempt(entries, sizes, survey, mode)
        survey = _survey(model, entries)
    first = _attempt(entries, sizes, survey, mode)
    if not first.has_left_something or isinstance(first.failure, errors.NeedsValueError):
        return first.result()

    from pi._capture import planning, rehearsal  # Most models need neither.

    with (
        building(context.new_context()) as scratch,
        rehearsal.Rehearsal(scratch, entries, sizes, first.weights) as calls,
    ):
        plan = planning.plan(calls, has_worked=first.failure is None)
    if plan is not None:
        return _attempt(entries, sizes, survey, mode, plan).result()
    if first.after is not None and not calls.has_read_back:
        survey.memory.hand_back(first.after)
    return first.result()


def _survey(model: object, entries: dict[str, Entry]) -> Survey:
    constants: dict[str, Any] = {}
    for entry in entries.values():
        for part in entry.arguments["items"]:
            for name, item in zip(part["keys"], part["items"], strict=True):
                key = f"{name}_{len(constants)}" if name in constants else name
                is_constant = "constant" in item
                constants[key] = item["constant"] if is_constant else tuple(trees.constants(item))
    return Survey(model, [entry.function for entry in entries.values()], constants)


class _Attempt:
    """One trace of each entry point."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.program: Program | None = None
        self.failure: Exception | None = None
        # Whether a call changed the model in a way that the next call might notice.
        self.has_left_something = False
        self.after: Moment | None = None

    def call(self, trace: FunctionTrace, entry: Entry) -> Outcome:
        survey = self.weights.survey
        result = calling.call(trace, entry, self.weights)
        changes = survey.memory.changes(trace.proxies)
        if changes.left or changes.values:
            self.has_left_something, self.after = True, changes.after
        return trace.outcome(result, changes.buffers)

    def result(self) -> Program:
        if self.failure is not None:
            raise self.failure
        assert self.program is not None
        return self.program


def _attempt(
    entries: dict[str, Entry],
    sizes: specs.Sizes,
    survey: Survey,
    mode: str,
    plan: Plan | None = None,
) -> _Attempt:
    """Traces until nothing that it assumed of the weights turns out to be wrong."""
    state, shared = plan.state() if plan else set(), set[_C.Cell]()
    guessed_state: set[_C.Cell] = set()
    while True:
        with (
            building(context.new_context()) as module,
            mapping.verifying_once(),
            guessing_strides(guessed_state),
        ):
            weights = Weights(module, survey, mode, set(entries))
            weights.known_state, weights.shared = state, shared
            attempt, traced = _Attempt(weights), {}
            outliner = _outliner(entries)
            for name, entry in entries.items():
                try:
                    trace = calling.new_trace(module, name, entry, sizes, weights)
                    trace.outliner, trace.guessed_state = outliner, guessed_state
                    with calling.tracing(trace, survey):
                        if plan is None:
                            outcome = attempt.call(trace, entry)
                        else:
                            outcome = plan.call(trace, name, entry, weights)
                        traced[name] = trace.finish(entry.arguments, outcome)
                        if outliner is not None:
                            outliner.mark(trace.entry.owner.operation)
                except Exception as error:  # Another entry point may show why.
                    attempt.failure = attempt.failure or error
            misread, separated = weights.misread(), weights.separated() - shared
            if not misread and not separated and weights.restrided <= guessed_state:
                if attempt.failure is None:
                    attempt.program = finish(module, traced, sizes, weights)
                    if outliner is not None:
                        outliner.outline(module)
                return attempt
        state = state | misread  # `.item()` gave a constant for these. Next time it gives a symbol.
        shared = shared | separated  # Views of these were loaded apart, so they missed a write.
        guessed_state |= weights.restrided  # A call leaves these with other strides than it found.


@contextmanager
def building(owner: ir.Context, module: ir.Module | None = None) -> Iterator[ir.Module]:
    """Enters a module's context, at the user's line."""
    with owner, locations.of_line(errors.user_line() or ("<unknown>", 0)):
        yield module or ir.Module.create()


def finish(
    module: ir.Module,
    entries: Mapping[str, signature.EntryPoint],
    sizes: specs.Sizes,
    weights: Weights,
) -> Program:
    weights.declare_state()
    tied = (names for names in weights.survey.weights.values() if len(names) > 1)
    aliases = {names[0]: names[1:] for names in tied if names[0] in weights.parameters}
    made = Signature(entries, sizes.dims, weights.parameters, aliases)
    signature.store(made, module)
    return Program(module, made)


def _entries(model: Any, args: Any, kwargs: Mapping[str, Any], name: str) -> dict[str, Entry]:
    if not isinstance(args, Mapping):
        if not isinstance(name, str) or not name:
            raise errors.ValueError(f"name must be a non-empty string, not {name!r}")
        return {name: _entry(model, args, kwargs)}
    for method in [*args, *kwargs]:
        if method not in args or not callable(getattr(model, str(method), None)):
            raise errors.ValueError(
                f"{method!r} is not an exported method of {type(model).__name__}: a dict of args "
                "maps method names to tuples; to pass a dict as an argument, put it in a tuple"
            )
    if not args:
        raise errors.ValueError("args names no method to export")
    return {
        method: _entry(
            model if method == "forward" and callable(model) else getattr(model, method),
            given,
            kwargs.get(method, {}),
        )
        for method, given in args.items()
    }


def _entry(function: Any, args: Any, kwargs: Mapping[str, Any]) -> Entry:
    if not callable(function) or isinstance(function, type):
        raise errors.TypeError(f"the model must be a module or a function, not {function!r}")
    if not isinstance(args, (tuple, list)):
        raise errors.TypeError(f"args must be a tuple, such as (x,), not a {type(args).__name__}")
    positional = dict(zip(_parameter_names(function, len(args)), args, strict=True))
    examples: list[Any] = []
    tree = trees.flatten((positional, dict(kwargs)), specs.is_input, examples)
    for constant in trees.constants(tree):
        if type(constant).__module__.partition(".")[0] == "torch" and hasattr(constant, "numpy"):
            raise errors.TypeError(
                "an argument is a PyTorch tensor: pass its .numpy(), or a TensorSpec"
            )
    names = [leaf for part in tree["items"] for leaf in trees.leaf_names(part, "")]
    if len(set(names)) < len(names):
        raise errors.ValueError(f"two of the inputs {names} have one name: rename a key")
    subclassed = {at: example for at, example in enumerate(examples) if id(example) in watched}
    return Entry(function, tree, names, [specs.spec_of(x) for x in examples], subclassed)


def _parameter_names(function: Any, count: int) -> list[str]:
    target = getattr(function, "forward", function)
    skipped = int(hasattr(target, "__self__"))
    while hasattr(target, "__wrapped__"):
        target = target.__wrapped__
    code = getattr(target, "__code__", None)
    named = code.co_varnames[skipped : code.co_argcount] if code else ()
    return [named[at] if at < len(named) else f"args.{at}" for at in range(count)]
