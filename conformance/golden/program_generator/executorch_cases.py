"""Small PyTorch models, exported as users do it."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.ethosu.compile_spec import VelaExternalBlockPlacements
from torch import nn
from torch.nn import functional

from .exporter import Export, Tensors, module_of, without_folders

SEED = 1600


def _save(folder: Path, stem: str, tensors: Tensors) -> None:
    folder.mkdir(exist_ok=True)
    for index, tensor in enumerate(tensors):
        np.save(folder / f"{stem}{index}.npy", tensor.contiguous().numpy())


def _write(folder: Path, module: Any, inputs: Tensors, spec: Any = None, **others: Any) -> Export:
    spec = spec or EthosUCompileSpec("ethos-u55-128")
    export = Export({"forward": (module, inputs), **others}, spec)
    (folder / f"{spec.target.removeprefix('ethos-')}.pte").write_bytes(export.program.buffer)
    export.program.write_tensor_data_to_file(str(folder))
    for index, tosa in enumerate(export.sources.values()):
        name = "model.tosa" if len(export.sources) == 1 else f"part{index}.tosa"
        (folder / name).write_bytes(without_folders(tosa))
    _save(folder, "input", inputs)
    _save(folder, "expected", export.expected(inputs))
    return export


def _classifier(folder: Path) -> None:
    def forward(net: Any, x: Any) -> Any:
        x = functional.relu(net.stem(x))
        x = x + net.mix(x)
        return net.head(functional.max_pool2d(x, 2).flatten(1))

    layers = {
        "stem": nn.Conv2d(3, 8, 3),
        "mix": nn.Conv2d(8, 8, 3, padding=1),
        "head": nn.Linear(72, 10),
    }
    spec = EthosUCompileSpec("ethos-u55-128").dump_debug_info(EthosUCompileSpec.DebugMode.TOSA)
    spec.dump_intermediate_artifacts_to("artifacts")  # the program keeps this path
    with tempfile.TemporaryDirectory() as temporary, contextlib.chdir(temporary):
        Path("artifacts").mkdir()
        _write(folder, module_of(forward, **layers), [torch.randn(1, 3, 8, 8)], spec)


def _resize_between(folder: Path) -> None:
    def forward(net: Any, x: Any) -> Any:
        return net.second(functional.interpolate(net.first(x), size=(9, 7), mode="bilinear"))

    module = module_of(forward, first=nn.Conv2d(2, 4, 3), second=nn.Conv2d(4, 3, 3))
    _write(folder, module, [torch.randn(1, 2, 6, 6)])


def _channels_last(folder: Path) -> None:
    x = torch.randn(1, 3, 6, 5).to(memory_format=torch.channels_last)
    _write(folder, nn.Conv2d(3, 4, 3).eval(), [x], EthosUCompileSpec("ethos-u65-256"))


def _tokens(folder: Path) -> None:
    def forward(net: Any, tokens: Any) -> Any:
        scores = net.head(net.table(tokens))
        return scores.argmax(-1), scores

    module = module_of(forward, table=nn.Embedding(12, 8), head=nn.Linear(8, 6))
    _write(folder, module, [torch.randint(12, (1, 5))])


def _crossed_outputs(folder: Path) -> None:
    def forward(net: Any, a: Any, b: Any) -> Any:
        first = net.left(a)
        return net.right(b) + first, first

    module = module_of(forward, left=nn.Linear(8, 8), right=nn.Linear(8, 8))
    spec = EthosUCompileSpec("ethos-u55-64", memory_mode="Sram_Only")
    _write(folder, module, [torch.randn(2, 8), torch.randn(2, 8)], spec)


def _attention(folder: Path) -> None:
    def forward(net: Any, x: Any) -> Any:
        scores = net.query(x) @ net.key(x).transpose(1, 2)
        return scores.softmax(-1) @ net.value(x)

    module = module_of(forward, query=nn.Linear(8, 8), key=nn.Linear(8, 8), value=nn.Linear(8, 8))
    _write(folder, module, [torch.randn(1, 6, 8)], EthosUCompileSpec("ethos-u85-256"))


def _streaming(folder: Path) -> None:
    def forward(net: Any, x: Any) -> Any:
        window = torch.cat([net.state, x], 2)
        net.state.copy_(window[:, :, 1:])
        return net.filter(window)

    module = module_of(forward, state=torch.zeros(1, 4, 2), filter=nn.Conv1d(4, 8, 3))
    first = torch.randn(1, 4, 1)
    export = _write(folder, module, [first])
    later = [torch.randn(1, 4, 1) for _ in range(3)]
    outputs = [torch.from_numpy(np.load(folder / "expected0.npy"))]
    outputs += [export.expected([x])[0] for x in later]
    (folder / "sequence").mkdir()
    np.save(folder / "sequence/frames.npy", torch.cat([first, *later]).numpy())
    np.save(folder / "sequence/results.npy", torch.cat(outputs).numpy())
    (folder / ".npusim-exclude").write_text("sequence\n")


def _methods(folder: Path) -> None:
    """Two methods, whose weights are in a .ptd file."""
    placements = VelaExternalBlockPlacements(weight_data="weights")
    spec = EthosUCompileSpec("ethos-u55-128", external_block_placements=placements)
    features = [torch.randn(1, 6)]
    head = (nn.Linear(6, 9).eval(), features)
    export = _write(folder, nn.Linear(16, 6).eval(), [torch.randn(2, 16)], spec, head=head)
    (folder / "head").mkdir()
    np.save(folder / "head/features.npy", features[0].numpy())
    np.save(folder / "head/scores.npy", export.expected(features, "head")[0].numpy())
    (folder / ".npusim-exclude").write_text("head\n")


def _bundled(folder: Path) -> None:
    samples = [[torch.randn(1, 12)] for _ in range(3)]
    export = Export(
        {"forward": (nn.Linear(12, 9).eval(), samples[0])}, EthosUCompileSpec("ethos-u55-256")
    )
    vectors = [(inputs, export.expected(inputs)) for inputs in samples]
    (folder / "u55-256.bpte").write_bytes(export.bundled(vectors))


CASES: dict[str, Callable[[Path], None]] = {
    "classifier": _classifier,
    "resize_between": _resize_between,
    "channels_last": _channels_last,
    "tokens": _tokens,
    "crossed_outputs": _crossed_outputs,
    "attention": _attention,
    "streaming": _streaming,
    "methods": _methods,
    "bundled": _bundled,
}


def write(name: str, folder: Path) -> None:
    torch.manual_seed(SEED)
    CASES[name](folder)
