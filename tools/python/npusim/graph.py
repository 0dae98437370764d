"""Graphs of kernels: capture and import, patterns and rewrites, the compiler and the tuner.

Operations go by name: "input", "constant", "view", "assemble", and the calls that docs/graphs.md
lists, such as "conv", "matmul" and "cast".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import dtype_name
from ._core import Call, Node, Schedule
from ._files import StrPath, existing, path_text
from ._live_lists import make_lists_live
from ._model import Model
from ._quantizer import Quantizer
from ._settings import MemoryMode, Mode, copied
from ._tensor import Ints, Tensor, core_of, int_list

__all__ = [
    "Call", "Compilation", "Graph", "Match", "Node", "Pattern", "PlannedOperation", "Rewrite",
    "TunedOperation", "TuningLog", "TuningReport", "any_node", "attribute_names", "capture",
    "fusions", "import_tflite", "op", "placeholder",
]  # fmt: skip

make_lists_live(Call, Node)


def _affine(quantizer: Quantizer | None) -> tuple[float, int] | None:
    return None if quantizer is None else (quantizer.scale, quantizer.zero_point)


class Graph:
    """Nodes are numbered from 0, operands first, and never change once added."""

    def __init__(self, core: _core.Graph | None = None) -> None:
        self._core = _core.Graph() if core is None else core

    def __len__(self) -> int:
        return self._core.size()

    def __getitem__(self, index: int) -> Node:
        """A copy of a node, which may be edited and added."""
        return self._core.node(range(len(self))[index])

    def __iter__(self) -> Iterator[Node]:
        return (self[index] for index in range(len(self)))

    def __str__(self) -> str:
        return self._core.text()

    @property
    def inputs(self) -> list[int]:
        """The input nodes, in the order in which a compiled model takes them."""
        return self._core.inputs()

    @property
    def outputs(self) -> list[int]:
        """The output nodes."""
        return self._core.outputs()

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        return self._core.dot()

    def count(self, op: str) -> int:
        """How many nodes do that operation."""
        return self._core.count(op)

    def uses(self, node: int) -> int:
        """How often the node is an operand or an output."""
        return self._core.uses(node)

    def add(self, node: Node) -> int:
        """Checks and appends a node, and returns its number."""
        return self._core.add(node)

    def add_input(
        self, shape: Ints, dtype: DTypeLike, quantizer: Quantizer | None = None, name: str = ""
    ) -> int:
        """Appends an input, and returns its number."""
        return self._core.add_input(dtype_name(dtype), int_list(shape), _affine(quantizer), name)

    def add_constant(
        self, values: ArrayLike, quantizer: Quantizer | None = None, name: str = ""
    ) -> int:
        """Appends a constant, and returns its number."""
        return self._core.add_constant(values, _affine(quantizer), name)

    def add_output(self, node: int) -> None:
        """Makes a node the next output."""
        self._core.add_output(node)

    def rewrite(self, rewrites: Sequence[Rewrite]) -> tuple[Graph, dict[str, int]]:
        """Applies the rewrites until none does. Returns the new graph, and how often each did."""
        core, applied = _core.rewrite(self._core, [rewrite._core for rewrite in rewrites])
        return Graph(core), applied

    def compile(
        self,
        npu: str = "u55-128",
        *,
        fuse: bool = True,
        rewrites: Sequence[Rewrite] = (),
        log: TuningLog | None = None,
        system: StrPath = "",
        memory_mode: MemoryMode | None = None,
        mode: Mode = "timed",
        keep_formats: bool = False,
    ) -> Compilation:
        """Plans the whole graph as one stream.

        Args:
            fuse: Apply the built-in fusions, which keep every bit.
            rewrites: Your own, which go before the fusions and also apply without them.
            log: Schedules that `tune` found for this NPU, system and memory mode.
            mode: In which the compiled model runs.
            keep_formats: Inputs and outputs that were captured in a blocked format stay in it. The
                model then takes and gives them as `Tensor.physical` shows them.
        """
        cores = [rewrite._core for rewrite in rewrites]
        target = _core.CompileTarget(
            npu=npu,
            system=path_text(system),
            memory_mode=memory_mode,
            fuse=fuse,
            rewrites=cores,
            keep_formats=keep_formats,
        )
        schedules = _core.TuningLog() if log is None else log._core
        made = _core.compile(self._core, target, schedules)
        model = Model(made.model, mode=mode, system=system, memory_mode=memory_mode)
        return Compilation(
            model, Graph(made.graph), [copied(PlannedOperation, each) for each in made.operations]
        )

    def tune(
        self,
        log: TuningLog,
        npu: str = "u55-128",
        *,
        trials: int = 160,
        seed: int = 1,
        fuse: bool = True,
        rewrites: Sequence[Rewrite] = (),
        system: StrPath = "",
        memory_mode: MemoryMode | None = None,
        progress: Callable[[int, int], object] | None = None,
        keep_formats: bool = False,
    ) -> TuningReport:
        """Searches schedules on the timed device, checks the winners, and adds them to `log`.

        Args:
            trials: For each operation. A space of no more schedules is searched whole.
            progress: Called with the trials done and their total.
        """

        # Running any Python code between trials is also what lets Ctrl-C stop the search.
        def on_trial(done: int, total: int) -> None:
            if progress is not None:
                progress(done, total)

        cores = [rewrite._core for rewrite in rewrites]
        target = _core.CompileTarget(
            npu=npu,
            system=path_text(system),
            memory_mode=memory_mode,
            fuse=fuse,
            rewrites=cores,
            keep_formats=keep_formats,
        )
        tuned = _core.tune(self._core, target, log._core, trials, seed, on_trial)
        return copied(
            TuningReport,
            tuned,
            operations=[copied(TunedOperation, each) for each in tuned.operations],
        )


def capture(function: Callable[..., Tensor | Sequence[Tensor]], *inputs: Tensor) -> Graph:
    """Runs function(*inputs), and records the copies and kernels that lead to its results.

    Every other tensor that they read becomes a constant. Values that depend on the inputs
    must not come back from the host as weights or as a new tensor, since the graph would keep them.
    """

    def run() -> list[_core.Tensor]:
        results = function(*inputs)
        return [core_of(each) for each in (results if isinstance(results, Sequence) else [results])]

    return Graph(_core.capture([core_of(tensor) for tensor in inputs], run))


def import_tflite(path: StrPath) -> Graph:
    """The graph of an uncompiled int8 model."""
    return Graph(_core.import_tflite(existing(path)))


@dataclasses.dataclass(frozen=True)
class Match:
    """The nodes that one match bound. match["name"] is a captured one."""

    root: int
    captures: Mapping[str, int]

    def __getitem__(self, name: str) -> int:
        return self.captures[name]


class Pattern:
    """Immutable: each method returns a new pattern that asks for more of the same node.

    Start with `op`, `any_node` or `placeholder`. `a | b` matches either.
    """

    def __init__(self, core: _core.Pattern) -> None:
        self._core = core

    def __call__(self, *operands: Pattern) -> Pattern:
        """Exactly these operands, in order."""
        return Pattern(self._core.operands([operand._core for operand in operands]))

    def __or__(self, other: Pattern) -> Pattern:
        return Pattern(self._core.either(other._core))

    def capture(self, name: str) -> Pattern:
        """Binds the node to a name. A name that occurs twice means the same node both times."""
        return Pattern(self._core.capture(name))

    def dtype(self, dtype: DTypeLike) -> Pattern:
        """The node has that type."""
        return Pattern(self._core.dtype(dtype_name(dtype)))

    def shape(self, *sizes: Ints) -> Pattern:
        """The node has that shape. -1 takes any size."""
        return Pattern(self._core.shape(int_list(*sizes)))

    def attribute(self, name: str, values: float | Sequence[float]) -> Pattern:
        """The node has those values for one of `attribute_names()`."""
        return Pattern(self._core.attribute(name, np.ravel(values).tolist()))

    def single_use(self) -> Pattern:
        """Nothing else reads the node, and it is no output."""
        return Pattern(self._core.single_use())

    def where(self, check: Callable[[Graph, int], object]) -> Pattern:
        """check(graph, node) is true."""
        return Pattern(self._core.where(lambda core, node: bool(check(Graph(core), node))))

    def match(self, graph: Graph, root: int) -> Match | None:
        """The match at one node, if there is one."""
        found = self._core.match(graph._core, root)
        return None if found is None else copied(Match, found)

    def find_all(self, graph: Graph) -> list[Match]:
        """Every match, in the order of the roots."""
        matches = (self.match(graph, root) for root in range(len(graph)))
        return [match for match in matches if match is not None]


def op(*names: str) -> Pattern:
    """Matches a node that does one of these operations."""
    return Pattern(_core.Pattern.one_of(names))


def any_node() -> Pattern:
    """Matches every node."""
    return Pattern(_core.Pattern.any())


def placeholder() -> Pattern:
    """Matches an input of the graph."""
    return Pattern(_core.Pattern.placeholder())


def attribute_names() -> list[str]:
    """What `Pattern.attribute` and `Node.attribute` know."""
    return _core.attribute_names()


class Rewrite:
    """Replaces what a pattern matches.

    replace(graph, match) may add nodes. It returns the one that takes the root's place, with the
    root's type and shape, or None to decline.
    """

    def __init__(
        self, name: str, pattern: Pattern, replace: Callable[[Graph, Match], int | None]
    ) -> None:
        def on_match(core: _core.Graph, root: int, captures: dict[str, int]) -> int | None:
            return replace(Graph(core), Match(root, captures))

        self._core = _core.Rewrite(name, pattern._core, on_match)

    @classmethod
    def _from_core(cls, core: _core.Rewrite) -> Self:
        rewrite = cls.__new__(cls)
        rewrite._core = core
        return rewrite

    @property
    def name(self) -> str:
        """Under which `Graph.rewrite` counts it."""
        return self._core.name


def fusions() -> list[Rewrite]:
    """The built-in rewrites. Each keeps every bit of every output."""
    return [Rewrite._from_core(core) for core in _core.fusions()]


class TuningLog:
    """The best schedules found so far: none, or those of a file that `save` wrote."""

    def __init__(self, path: StrPath | None = None) -> None:
        self._core = _core.TuningLog() if path is None else _core.TuningLog.load(existing(path))

    def __len__(self) -> int:
        return self._core.size()

    def save(self, path: StrPath) -> None:
        """Writes the log as JSON, whole or not at all. A log that is there keeps its records."""
        self._core.save(path_text(path))


@dataclasses.dataclass(frozen=True)
class PlannedOperation:
    """One operation of a compiled stream. `bricks` says that its output is NHCWB16."""

    node: str
    workload: str
    schedule: Schedule
    bricks: bool
    from_log: bool


@dataclasses.dataclass(frozen=True)
class Compilation:
    """A model to run, the graph after its rewrites, and the schedule of each operation."""

    model: Model
    graph: Graph
    operations: list[PlannedOperation]

    def save(self, path: StrPath) -> None:
        """Writes the model in Vela's raw format (.npz)."""
        _core.save_vela_raw(self.model._core, path_text(path))


@dataclasses.dataclass(frozen=True)
class TunedOperation:
    """The search for one operation: `trials` of the `space` schedules, or 0 if the log had it."""

    node: str
    workload: str
    space: int
    trials: int
    exhaustive: bool


@dataclasses.dataclass(frozen=True)
class TuningReport:
    """The cycles of the whole graph before and after a search."""

    untuned_cycles: int
    tuned_cycles: int
    operations: list[TunedOperation]
