"""Exports PyTorch modules for an Ethos-U, and computes what the programs should give."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch.overrides import TorchFunctionMode
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from .tosa_graph import run_reference

Tensors = Sequence[Any]


def module_of(function: Callable[..., Any], **members: Any) -> Any:
    """A module whose forward method is function(module, *inputs). Tensors become buffers."""
    module = type("Network", (torch.nn.Module,), {"forward": function})()
    for name, member in members.items():
        add = module.register_buffer if torch.is_tensor(member) else module.add_module
        add(name, member)
    return module.eval()


def without_folders(tosa: bytes) -> bytes:
    """Blanks the folders in a graph's stack traces, which say only where it was made."""
    return re.sub(rb'(?<=File \\")[^"]*/', lambda match: b"_" * len(match[0]), tosa)


class _OnReferenceModel(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, sources: dict[bytes, bytes]) -> None:
        super().__init__()
        self.sources = sources

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not torch._higher_order_ops.executorch_call_delegate:
            return function(*args, **(kwargs or {}))
        delegate, *inputs = args
        declared = [
            node.meta["val"] for node in delegate.original_module.graph.output_node().args[0]
        ]
        # A graph takes and gives its tensors as they lie in memory.
        arrays = [x.permute(x.dim_order()).contiguous().numpy() for x in inputs]
        outputs = []
        for array, like in zip(
            run_reference(self.sources[delegate.processed_bytes], arrays), declared, strict=True
        ):
            output = torch.empty_strided(tuple(like.shape), tuple(like.stride()), dtype=like.dtype)
            stored = output.permute(output.dim_order())
            stored.copy_(torch.from_numpy(array).reshape(stored.shape))
            outputs.append(output)
        return outputs


class Export:
    """A program, with the TOSA graph of each delegate. Without a spec it has no delegate."""

    def __init__(
        self, methods: dict[str, tuple[Any, Tensors]], spec: EthosUCompileSpec | None
    ) -> None:
        self.sources: dict[bytes, bytes] = {}
        compile_tosa = EthosUBackend._compile_tosa_flatbuffer

        def compile_and_keep(tosa: bytes, compile_spec: Any) -> Any:
            result = compile_tosa(tosa, compile_spec)
            self.sources[result.processed_bytes] = tosa
            return result

        exported = {name: self._export(*method, spec) for name, method in methods.items()}
        with mock.patch.object(EthosUBackend, "_compile_tosa_flatbuffer", compile_and_keep):
            edge = to_edge_transform_and_lower(
                exported,
                partitioner=[EthosUPartitioner(spec)] if spec else None,
                compile_config=EdgeCompileConfig(_check_ir_validity=False),
            )
        self._modules = {name: edge.exported_program(name).module() for name in methods}
        self.program = edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=True))

    @staticmethod
    def _export(module: Any, inputs: Tensors, spec: EthosUCompileSpec | None) -> Any:
        exported = torch.export.export(module, tuple(inputs))
        if spec is None:
            return exported
        quantizer = EthosUQuantizer(spec)
        quantizer.set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(exported.module(check_guards=False), quantizer)
        observed(*inputs)
        quantized = convert_pt2e(observed)
        for name, buffer in quantized.named_buffers():
            if name == "state":
                buffer.zero_()
        return torch.export.export(quantized, tuple(inputs))

    def expected(self, inputs: Tensors, method: str = "forward") -> list[Any]:
        """Delegates run on the TOSA reference model, and all else on PyTorch."""
        with torch.no_grad(), _OnReferenceModel(self.sources):
            outputs = self._modules[method](*inputs)
        return [each.clone() for each in torch.utils._pytree.tree_leaves(outputs)]

    def bundled(self, samples: Sequence[tuple[Tensors, Tensors]]) -> bytes:
        cases = [MethodTestCase(list(inputs), list(outputs)) for inputs, outputs in samples]
        bundle = BundledProgram(self.program, [MethodTestSuite("forward", cases)])
        return bytes(serialize_from_bundled_program_to_flatbuffer(bundle))
