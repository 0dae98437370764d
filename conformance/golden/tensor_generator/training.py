"""Goldens of the transformer and training kernels: PyTorch and its autograd, all in float64.

A case names a function of npusim, its arguments, and the real values of its results. A tensor among
the arguments is a dictionary with its codes and quantizer.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

Case = dict[str, Any]


class _Operands:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def __call__(self, *shape: int, dtype: str = "int8", reach: float = 4, ties: int = 1) -> Case:
        info = np.iinfo(dtype)
        codes = self.random.integers(info.min, info.max + 1, shape) // ties * ties
        zero_point = info.min + 128 + self.random.integers(-20, 21) if info.bits == 8 else 0
        scale = np.float32(2 * reach * self.random.uniform(0.8, 1.2) / 2**info.bits)
        return _tensor(codes, dtype, float(scale), int(zero_point))


def _tensor(codes: Any, dtype: str, scale: float, zero_point: int = 0) -> Case:
    return {"codes": codes.tolist(), "dtype": dtype, "scale": scale, "zero_point": zero_point}


def _real(tensor: Case) -> Any:
    codes = torch.tensor(tensor["codes"], dtype=torch.float64)
    return ((codes - tensor["zero_point"]) * tensor["scale"]).requires_grad_()


def _case(function: str, arguments: list[Any], results: Any, **keywords: Any) -> Case:
    lists = [
        np.vectorize(lambda x: float(f"{x:.10g}"))(each.detach().numpy()).tolist()
        for each in results
    ]
    return {"function": function, "arguments": arguments, "keywords": keywords, "results": lists}


def _nchw(x: Any) -> Any:
    return x.permute(0, 3, 1, 2)


def _nhwc(x: Any) -> Any:
    return x.permute(0, 2, 3, 1)


def _forward_cases(make: _Operands, dtype: str) -> Iterator[Case]:
    def case(kernel: str, arguments: list[Any], result: Any, **keywords: Any) -> Case:
        scale = float(np.float32(result.abs().max().item() / np.iinfo(dtype).max * 1.01))
        return _case(f"kernels.{kernel}", arguments, [result], scale=scale, **keywords)

    x, w, b = (make(*shape, dtype=dtype) for shape in ((3, 19), (19,), (19,)))
    yield case("softmax", [x, -1], _real(x).softmax(-1))
    yield case(
        "layer_norm", [x, 19, w, b], functional.layer_norm(_real(x), [19], _real(w), _real(b))
    )
    yield case("rms_norm", [x, 19, w, 0.5], functional.rms_norm(_real(x), [19], _real(w), 0.5))
    for form in "none", "tanh":
        yield case("gelu", [x, form], functional.gelu(_real(x), approximate=form))
    yield case("gather", [x, [[4, 0], [18, 4]], 1], _real(x)[:, torch.tensor([[4, 0], [18, 4]])])

    q, k, v = (make(2, rows, 5, dtype=dtype, reach=2) for rows in (3, 4, 4))
    mask = np.array([[1, 0, 1, 1], [0, 0, 1, 0], [1, 1, 0, 1]])
    attend = functional.scaled_dot_product_attention
    reals = _real(q), _real(k), _real(v)
    yield case("attention", [q, k, v], attend(*reals, is_causal=True), is_causal=True)
    yield case(
        "attention",
        [q, k, v, mask.tolist()],
        attend(*reals, torch.tensor(mask == 1), scale=0.3),
        score_scale=0.3,
    )

    x = make(1, 3, 4, 2, dtype=dtype)
    for mode, corners in (
        ("nearest", None),
        ("nearest-exact", None),
        ("bilinear", False),
        ("bilinear", True),
    ):
        result = functional.interpolate(_nchw(_real(x)), (5, 3), mode=mode, align_corners=corners)
        yield case("resize", [x, [5, 3], mode, bool(corners)], _nhwc(result))
    w = make(4, 3, 2, 1)
    # PyTorch keeps these weights as [inputs, outputs of a group, height, width].
    turned = _real(w).reshape(2, 2, 3, 2)
    result = functional.conv_transpose2d(
        _nchw(_real(x)), turned, None, (2, 3), (1, 0), (1, 2), 2, (1, 2)
    )
    yield case("conv_transpose2d", [x, w, None, [2, 3], [1, 0], [1, 2], 2, [1, 2]], _nhwc(result))
    x, w = make(2, 9, 3, dtype=dtype), make(2, 3, 3)
    result = functional.conv1d(_real(x).mT, _real(w).mT, None, 2, 1, 2)
    yield case("conv1d", [x, w, None, 2, 1, 2], result.mT)


def _gradients(function: Callable[..., Any], grad: Case, *inputs: Case, bias: int = 0) -> Any:
    leaves = [_real(each) for each in inputs]
    if bias:
        leaves.append(torch.zeros(bias, dtype=torch.float64, requires_grad=True))
    return torch.autograd.grad(function(*leaves), leaves, _real(grad))


def _interaction(*features: Any) -> Any:
    stack = torch.stack(features, 1)
    rows, columns = torch.tril_indices(len(features), len(features), -1)
    return torch.cat([features[0], (stack @ stack.mT)[:, rows, columns]], 1)


def _layer_cases(make: _Operands, dtype: str) -> Iterator[Case]:
    x, g, w = (make(*shape, dtype=dtype) for shape in ((2, 3, 5), (2, 3, 4), (4, 5)))
    yield _case(
        "training.linear_backward", [x, g, w], _gradients(functional.linear, g, x, w, bias=4)
    )
    g = make(2, 3, 5, dtype=dtype)
    yield _case("training.relu_backward", [g, x], _gradients(torch.relu, g, x))

    def conv(x: Any, w: Any, b: Any) -> Any:
        return _nhwc(functional.conv2d(_nchw(x), _nchw(w), b, (2, 1), (1, 2), (1, 2), 2))

    x, g, w = (make(*shape, dtype=dtype) for shape in ((1, 4, 3, 4), (1, 2, 5, 2), (2, 3, 2, 2)))
    arguments = [x, g, w, [2, 1], [1, 2], [1, 2], 2]
    yield _case("training.conv2d_backward", arguments, _gradients(conv, g, x, w, bias=2))

    def pool(x: Any) -> Any:
        return _nhwc(functional.max_pool2d(_nchw(x), 3, 2, 1, (1, 2), ceil_mode=True))

    x = make(1, 6, 6, 2, dtype=dtype, ties=2 ** (np.iinfo(dtype).bits - 2))
    g = make(*pool(_real(x)).shape, dtype=dtype)
    yield _case(
        "training.max_pool2d_backward", [g, x, 3, 2, 1, [1, 2], True], _gradients(pool, g, x)
    )
    g = make(1, 4, 7, 2, dtype=dtype)
    dx = _gradients(lambda x: _nhwc(functional.adaptive_avg_pool2d(_nchw(x), (4, 7))), g, x)
    yield _case("training.adaptive_avg_pool2d_backward", [g, x], dx)

    first, g = make(2, 3, dtype=dtype, reach=1), make(2, 9, dtype=dtype)
    features = [first | {"codes": make(2, 3, dtype=dtype)["codes"]} for _ in range(4)]
    yield _case(
        "training.interaction_backward", [g, features], _gradients(_interaction, g, *features)
    )


def _bag_cases(make: _Operands, dtype: str) -> Iterator[Case]:
    indices, offsets = [4, 0, 4, 2, 2, 0, 4, 1], [0, 3, 3, 7]
    table = make(6, 3, dtype=dtype, ties=2 ** (np.iinfo(dtype).bits - 1))
    g, weights = make(4, 3, dtype=dtype), make(8, dtype=dtype, reach=1)
    for mode, weighted, by_frequency in [
        ("sum", False, False), ("sum", True, False), ("sum", True, True), ("mean", False, False),
        ("mean", False, True), ("max", False, False),
    ]:  # fmt: skip
        leaf, named = _real(table), torch.tensor(indices)
        # On a CPU, embedding_bag divides by the count of another row, so `embedding` scales here.
        rows = functional.embedding(named, leaf, scale_grad_by_freq=by_frequency)
        factors = _real(weights) if weighted else None
        bags = functional.embedding_bag(
            torch.arange(len(indices)),
            rows,
            torch.tensor(offsets),
            mode=mode,
            per_sample_weights=factors,
        )
        arguments = [g, indices, offsets, 6, mode, weights if weighted else None, by_frequency]
        dw = torch.autograd.grad(bags, leaf, _real(g))
        yield _case("training.embedding_bag_backward", arguments, dw, weight=table)


def _mlp_case(make: _Operands) -> Case:
    """The activations are rounded as the device rounds them, and autograd sees them so."""
    x, g, weights = make(5, 6), make(5, 3), [make(7, 6, reach=0.5), make(3, 7, reach=0.5)]
    leaves, scale = [_real(x)], 1 / 16
    for w in weights:
        leaves += [_real(w), torch.zeros(len(w["codes"]), dtype=torch.float64, requires_grad=True)]
        exact = functional.linear(leaves[-3], *leaves[-2:])
        leaves.append(torch.relu(exact + ((exact / scale).round() * scale - exact).detach()))
    results = torch.autograd.grad(leaves[-1], leaves[:-1], _real(g))
    return _case("mlp", [x, g, weights, scale], results)


def _lamb_case(make: _Operands, weight_decay: float, reach: float) -> Case:
    """Ten steps of You et al.'s algorithm, with Adam's bias correction."""
    lr, betas, eps = 0.01, (0.9, 0.999), 1e-6
    param = make(5, 7, dtype="int32", reach=2)
    param["codes"] = (np.array(param["codes"]) * reach).astype(int).tolist()
    grads = [make(5, 7, dtype="int16", reach=1) for _ in range(10)]
    p = _real(param).detach()
    start, m, v = p.clone(), torch.zeros_like(p), torch.zeros_like(p)
    for step, grad in enumerate(grads, 1):
        g = _real(grad).detach()
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g * g
        update = m / (1 - betas[0] ** step) / ((v / (1 - betas[1] ** step)).sqrt() + eps)
        update = update + weight_decay * p
        p = p - lr * (p.norm() / update.norm() if p.any() else 1) * update
    return _case("lamb", [param, grads, lr, weight_decay], [p - start, m, v])


def cases(seed: int) -> Iterator[Case]:
    make = _Operands(seed)
    for dtype in "int8", "int16":
        yield from _forward_cases(make, dtype)
        yield from _layer_cases(make, dtype)
        yield from _bag_cases(make, dtype)
    yield _mlp_case(make)
    for weight_decay, reach in (0, 0.5), (0.1, 0.01), (0.01, 0):
        yield _lamb_case(make, weight_decay, reach)


def main() -> None:
    seed = 1
    versions = {"numpy": np.__version__, "torch": torch.__version__}
    lines = [{"format_version": 1, "seed": seed, "versions": versions}, *cases(seed)]
    path = Path(__file__).parents[1] / "tensors" / "training.ndjson"
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


if __name__ == "__main__":
    main()
