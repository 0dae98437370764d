"""Random chains of view and copy calls, run on PyTorch's CPU backend.

They keep clear of the cases in which the driver differs from PyTorch on purpose (docs/tensors.md).
"""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

Json = dict[str, Any]
Call = tuple[str, list[Any]]

_MOST_VALUES = 72
_LAYOUTS = ("preserve_format", "contiguous_format", "channels_last")
_OPS = (
    "view reshape reshape flatten ravel as_strided transpose t permute permute slice slice narrow "
    "select expand squeeze unsqueeze contiguous clone flip int_repr copy_ copy_"
)


def _tensor(spec: Json) -> Any:
    limits = np.iinfo(spec["dtype"].removeprefix("q"))
    index = spec["first"] + np.arange(math.prod(spec["shape"]), dtype=np.int64)
    codes = (limits.min + index * 2654435761 % 2**limits.bits).astype(limits.dtype)
    plain = torch.tensor(codes).reshape(spec["shape"])
    quantizer = spec["quantizer"]
    if quantizer is None:
        return plain
    if quantizer["scheme"] == "per_tensor":
        return torch._make_per_tensor_quantized_tensor(
            plain, quantizer["scale"], quantizer["zero_point"]
        )
    scales = torch.tensor(quantizer["scales"], dtype=torch.float64)
    zero_points = torch.tensor(quantizer["zero_points"])
    return torch._make_per_channel_quantized_tensor(plain, scales, zero_points, quantizer["axis"])


def _is_per_channel(tensor: Any) -> bool:
    return bool(tensor.is_quantized and tensor.qscheme() != torch.per_tensor_affine)


def _quantizer(tensor: Any) -> Json | None:
    if not tensor.is_quantized:
        return None
    if not _is_per_channel(tensor):
        return {
            "scheme": "per_tensor",
            "scale": tensor.q_scale(),
            "zero_point": tensor.q_zero_point(),
        }
    return {
        "scheme": "per_channel",
        "axis": tensor.q_per_channel_axis(),
        "scales": tensor.q_per_channel_scales().tolist(),
        "zero_points": tensor.q_per_channel_zero_points().tolist(),
    }


def _dtype(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _values(tensor: Any) -> Any:
    return (tensor.int_repr() if tensor.is_quantized else tensor).flatten().tolist()


def _base(rng: random.Random) -> Json:
    shape = [rng.choice((1, 2, 2, 3, 3, 4, 5)) for _ in range(rng.choice((0, 1, 2, 3, 3, 4, 4, 5)))]
    if shape and rng.random() < 0.06:
        shape[rng.randrange(len(shape))] = 0
    dtype = rng.choice(("int8", "uint8", "int16", "int32", "qint8", "quint8"))
    quantizer: Json | None = None
    if dtype.startswith("q"):
        quantizer = {"scheme": "per_tensor", "scale": 0.25, "zero_point": rng.randrange(9)}
    if quantizer and math.prod(shape) > 1 and rng.random() < 0.25:
        axis = shape.index(max(shape))
        quantizer = {
            "scheme": "per_channel",
            "axis": axis,
            "scales": [(i + 1) / 8 for i in range(shape[axis])],
            "zero_points": list(range(shape[axis])),
        }
    return {"shape": shape, "dtype": dtype, "quantizer": quantizer, "first": rng.randrange(1000)}


def _new_shape(rng: random.Random, count: int) -> list[int]:
    shape = []
    for _ in range(rng.randrange(4)):
        shape.append(rng.choice([size for size in range(1, 7) if count % size == 0]))
        count //= shape[-1]
    shape.insert(rng.randint(0, len(shape)), count + (rng.random() < 0.05))
    if rng.random() < 0.4:
        shape[rng.randrange(len(shape))] = -1
    return shape


def _random_call(rng: random.Random, tensor: Any) -> Call:
    """Mostly a call that fits the tensor, and sometimes one that is just out of range."""
    shape = list(tensor.shape)
    rank = len(shape)
    dim, other = (rng.randrange(-rank, rank) if rank else 0 for _ in range(2))
    size = shape[dim] if rank else 1
    dim += 2 * rank * (rng.random() < 0.02)
    bounds = [rng.choice((None, rng.randint(*ends))) for ends in ((-size - 1, 1), (-1, size + 1))]
    strided = [rng.randint(1, 3) for _ in range(rng.randint(0, 3))]
    source = [rng.choice((s, s, 1)) for s in shape[rng.randint(0, rank) // 2 :]]
    spec = {"shape": source, "dtype": _dtype(tensor), "quantizer": _quantizer(tensor), "first": 7}
    arguments: dict[str, list[Any]] = {
        "view": [_new_shape(rng, tensor.numel())],
        "reshape": [_new_shape(rng, tensor.numel())],
        "flatten": rng.choice(([], [dim], [dim, other])),
        "as_strided": [strided, [rng.randint(0, 5) for _ in strided], rng.randint(0, 4)],
        "transpose": [dim, other],
        "permute": [rng.sample(range(rank), rank)],
        "slice": [dim, *bounds, rng.randint(1, 3)],
        "narrow": [dim, rng.randint(-size, size // 2), rng.randint(0, size // 2 + 1)],
        "select": [dim, rng.randint(-size, size)],
        "expand": [[2] * rng.randrange(2) + [rng.choice((-1, 3 if s == 1 else s)) for s in shape]],
        "squeeze": rng.choice(([], [dim])),
        "unsqueeze": [rng.randint(-rank - 1, rank)],
        "contiguous": rng.choice(([], [], ["channels_last"])),
        "clone": [rng.choice(_LAYOUTS)],
        "flip": [rng.sample(range(rank), rng.randint(0, rank))],
        "copy_": [spec],
    }
    op = rng.choice(_OPS.split())
    return op, arguments.get(op, [])


def _has_plain_strides(tensor: Any) -> bool:
    strides = [t for t, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]
    return 0 not in strides and len(set(strides)) == len(strides)


def _repeats_elements(tensor: Any) -> bool:
    offsets = [0]
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = [offset + i * stride for offset in offsets for i in range(size)]
    return len(set(offsets)) < len(offsets)


def _driver_agrees(tensor: Any, call: Call) -> bool:
    op, arguments = call
    if _is_per_channel(tensor):
        return op in ("unsqueeze", "contiguous", "int_repr", "as_strided")
    if op == "flip" or arguments == ["preserve_format"]:
        return _has_plain_strides(tensor) and not tensor.is_quantized
    if op == "copy_":
        return 0 in tensor.stride() or not _repeats_elements(tensor)
    return op != "int_repr" or bool(tensor.is_quantized)


def _apply(tensor: Any, call: Call) -> Any:
    op, arguments = call
    if op == "slice":
        return torch.ops.aten.slice(tensor, *arguments)
    if op == "copy_":
        return tensor.copy_(_tensor(arguments[0]))
    if op in ("clone", "contiguous") and arguments:
        return getattr(tensor, op)(memory_format=getattr(torch, arguments[0]))
    return getattr(tensor, op)(*arguments)


def _run_chain(rng: random.Random, base: Any, ops: list[Json]) -> Json | None:
    """Fills `ops`, and returns what is expected of them, or None for too large a result."""
    result = base
    for _ in range(rng.randint(1, 6)):
        call = _random_call(rng, result)
        while not _driver_agrees(result, call):
            call = _random_call(rng, result)
        ops.append({"op": call[0], "args": call[1]})
        try:
            result = _apply(result, call)
        except (RuntimeError, IndexError) as error:
            return {"error": True, "op_index": len(ops) - 1, "why": type(error).__name__}
        if result.numel() > _MOST_VALUES or result.dim() > 8:
            return None
    expect = {
        "shape": list(result.shape),
        "strides": list(result.stride()),
        "storage_offset": result.storage_offset(),
        "is_contiguous": result.is_contiguous(),
        "aliases_base": result.untyped_storage()._cdata == base.untyped_storage()._cdata,
        "dtype": _dtype(result),
        "quantizer": _quantizer(result),
        "values": _values(result),
    }
    if any(step["op"] == "copy_" for step in ops):
        expect["base_values"] = _values(base)
    return expect


def cases(seed: int, count: int) -> Iterator[Json]:
    rng = random.Random(seed)
    made = 0
    while made < count:
        base = _base(rng)
        ops: list[Json] = []
        fits = math.prod(base["shape"]) <= _MOST_VALUES
        expect = _run_chain(rng, _tensor(base), ops) if fits else None
        # Random chains are refused far more often than they are worth testing.
        if expect is None or ("error" in expect and rng.random() < 0.6):
            continue
        yield {"id": f"{seed}-{made:04}", "base": base, "ops": ops, "expect": expect}
        made += 1
