"""What a case is made of, and the usual sets of compile targets."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence

from npusim.golden import CONFIGURATIONS, Target

from .builder import Array, Tensor
from .network import Network

# The U85 has cases of its own.
EVERY_U85 = tuple(Target(npu) for npu in CONFIGURATIONS if npu.startswith("u85"))
EVERY_CONFIGURATION = tuple(Target(npu) for npu in CONFIGURATIONS if not npu.startswith("u85"))
EVERY_TARGET = (*EVERY_CONFIGURATION, Target("u55-64", legacy=True), Target("u65-512", legacy=True))
# The configuration changes results only through the micro-block depth (U55-32), the core count
# (U65-512) and the table address, so these reach every variant.
REGOR_TARGETS = (Target("u55-32", optimise_size=True), Target("u55-128"), Target("u65-512"))
USUAL_TARGETS = (*REGOR_TARGETS, Target("u55-128", legacy=True))


@dataclasses.dataclass(frozen=True)
class Case:
    """A model, and how to compile and feed it.

    Attributes:
        name: The folder, below cases/.
        build: Adds the layers to an empty network and returns its outputs.
        targets: One compiled file is made for each.
        inputs: Replaces the seeded random inputs.
        cpu_operators: What Vela must leave to the CPU; anything else must be on the NPU.
        older_targets: These are compiled by Vela 5.0.0, for commands that later ones do not emit.
    """

    name: str
    build: Callable[[Network], Tensor | Sequence[Tensor]]
    targets: Sequence[Target] = USUAL_TARGETS
    inputs: Sequence[Array] | None = None
    cpu_operators: Sequence[str] = ()
    older_targets: Sequence[Target] = ()

    @property
    def seed(self) -> int:
        return zlib.crc32(self.name.encode())

    def model(self) -> bytes:
        network = Network(self.seed)
        outputs = self.build(network)
        return network.serialize([outputs] if isinstance(outputs, Tensor) else outputs)
