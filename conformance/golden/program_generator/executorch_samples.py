"""One program of CPU operators, bundled with PyTorch's results, which pins npusim's kernels."""

from collections.abc import Iterator
from typing import Any

import torch
from torch._higher_order_ops.map import map as map_rows
from torch.nn import functional as f

from .exporter import Export, module_of

SEED = 1601
UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf exp expm1 floor isinf isnan log1p neg
reciprocal relu round sigmoid sign sin sinh tan tanh trunc logical_not"""
BINARY = """add sub mul div fmod remainder maximum minimum atan2 eq ne lt le gt ge logical_and
logical_or logical_xor floor_divide"""


def _pointwise(x: Any, n: Any) -> Iterator[Any]:
    """x is float and n int32, both [2, 4, 3, 4]."""
    a, b, i, j = x[0, 0], x[0, 1, 0], n[0, 0], n[0, 1, 0] | 1
    yield from (getattr(torch, name)(a.tanh()) for name in UNARY.split())
    positive = a.abs() + 1
    yield from (
        getattr(torch, name)(positive)
        for name in ("acosh", "log", "log2", "log10", "sqrt", "rsqrt")
    )
    for name in BINARY.split():
        yield from (getattr(torch, name)(a, b), getattr(torch, name)(i, j))
    yield from (a + 2, 2 - a, a * 0.3, a / 3, a > 0.1, a % 0.7, torch.add(a, b, alpha=2), i * 3)
    yield from (torch.div(i, j, rounding_mode=mode) for mode in ("floor", "trunc"))
    yield from (torch.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc"))
    yield from (i & j, i | j, i ^ j, ~i, ~(i > 0), i << 2, i >> 1, i**2, a**3, 2**a, positive**b)
    yield from (
        a.clamp(-0.5, 0.2),
        a.clamp(max=0.1),
        a.clamp(min=b),
        f.hardtanh(a),
        f.leaky_relu(a, 0.2),
    )
    yield from (f.elu(a, 0.7), f.gelu(a), f.gelu(a, approximate="tanh"), torch.where(a > b, a, b))
    yield from ((a * 9).to(torch.int16), i.float(), i.bool())


def _reductions(x: Any, n: Any) -> Iterator[Any]:
    yield from (x.sum((1, 3)), n.sum(2), x.mean((0, 2), keepdim=True), x.mean(), x[0].prod(1))
    yield from (x.amax((2, 3)), n.amin(1), x.argmax(1), n.argmin(), x.max(), (n > 7).any(1))
    yield from (*n.max(3), *x.min(1), *x.topk(2, 1), x.cumsum(2), x.var((1, 2)))
    yield from (x.softmax(1), x.log_softmax(3))
    weight, bias = x[0, 0, 0], x[0, 0, 1]
    yield from (f.layer_norm(x, [4], weight, bias), f.group_norm(x, 2, weight, bias))
    yield f.batch_norm(x, bias, weight.abs() + 1, weight, bias)


def _movements(x: Any, n: Any) -> Iterator[Any]:
    a = x[0]
    yield from (
        a.permute(2, 0, 1),
        a[:, :1].expand(2, 4, 2, 4),
        a[1:, ::2, -3:],
        a[0].repeat(2, 1, 2),
    )
    yield from (a.flip(0, 2), a.reshape(6, 8) + 1, a.roll(1, 1), torch.cat([a, a[:, :1]], 1))
    yield from (torch.stack([a[0], a[1]], 2), *a.split([1, 3], 2), a.as_strided((2, 3), (5, 2), 1))
    yield from (
        f.pad(a, (1, -1, 0, 2), value=3),
        f.pad(a, (2, 1, 1, 0), "reflect"),
        f.pad(a, (2, 1, 1, 0), "replicate"),
    )
    yield from (
        f.pixel_shuffle(x, 2),
        f.pixel_unshuffle(x[:, :, :2], 2),
        a.slice_scatter(a[:, :1], 1, 2, 3),
    )
    yield from (
        torch.arange(2, 9, 3),
        torch.full((2, 2), 1.5),
        torch.full_like(a[0], 4),
        torch.scalar_tensor(2),
    )
    yield x.to(memory_format=torch.channels_last) * 2
    rows, columns = n[0, 0, 0].abs().long() % 3, n[0, 0, :, :1].abs().long() % 4
    yield from (f.embedding(columns, a[:, 0]), a.index_select(1, rows), a[0].gather(1, columns))
    yield from (
        a[0].scatter(1, columns, a[1]),
        a[0].scatter(1, columns, 5.0),
        a[0].scatter_add(1, columns, a[1]),
    )
    yield from (
        x[:, :, rows],
        x[:, columns, rows],
        x[:, columns, :, rows - 2],
        a.index_put([rows], a[0], accumulate=True),
    )


def _windows(x: Any, _: Any) -> Iterator[Any]:
    yield from (f.interpolate(x[:1, :2], size=(7, 5)), f.interpolate(x[:1, :2], scale_factor=1.7))
    for corners in (False, True):
        yield f.interpolate(x[:1, :2], size=(7, 3), mode="bilinear", align_corners=corners)
    yield f.interpolate(x[:1, :2], scale_factor=1.7, mode="bilinear")
    yield from (f.avg_pool2d(x, 2, 2, 1, True), f.avg_pool2d(x, 3, 1, 1, count_include_pad=False))
    yield from (f.adaptive_avg_pool2d(x, (2, 3)), *f.max_pool2d(x, 2, 1, 1, 2, return_indices=True))
    yield f.conv2d(x, x[:, :2, :2, :3], x[0, 0, 0, :2], (1, 2), 1, (2, 1), 2)
    yield f.conv1d(x[0], x[1, :2, :, :2], padding=1)
    yield f.conv_transpose2d(x[:1, :2], x[:, :2, :2], x[0, 0, 0], 2, 1, 1, groups=2)
    yield from (x[0, 0] @ x[0, :, 0], x[0] @ x[1].transpose(1, 2))
    yield torch.addmm(x[0, 1, 0], x[0, 0], x[0, :, 0], beta=2, alpha=3)


def _quantizing(x: Any, n: Any) -> Iterator[Any]:
    ops = torch.ops.quantized_decomposed
    ties = ops.quantize_per_tensor(n.float() / 4, 0.5, 3, -1, 6, torch.int8)
    yield from (ties, ops.dequantize_per_tensor(ties, 0.3, 3, -1, 6, torch.int8))
    channels = (x[0, 0, 0].abs().double() / 16, n[0, 0, 0].long(), 1, -128, 127, torch.int8)
    codes = ops.quantize_per_channel(x, *channels)
    yield from (codes, ops.dequantize_per_channel(codes, *channels))


def _control_flow(x: Any, _: Any) -> Iterator[Any]:
    for sign in (1, -1):
        yield torch.cond(sign * x.sum() > 0, lambda a: a.sin(), lambda a: a * 2, (x[0, 0].clone(),))
    yield map_rows(lambda row: row.cos(), x[1, 0].clone())


def operator_samples() -> bytes:
    torch.manual_seed(SEED)
    groups = (_pointwise, _reductions, _movements, _windows, _quantizing, _control_flow)
    module = module_of(lambda _, x, n: [each.clone() for group in groups for each in group(x, n)])
    inputs = [torch.randn(2, 4, 3, 4), torch.randint(-9, 9, (2, 4, 3, 4), dtype=torch.int32)]
    return Export({"forward": (module, inputs)}, None).bundled([(inputs, module(*inputs))])
