"""Runs the lines of calls.toml on a library, and describes what each one gives.

As a program, it rewrites calls.json from live PyTorch.
"""

import ast
import json
import math
import tomllib
import warnings
import zlib
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[3] / "conformance/golden/tensors"
CASES = {
    f"{group}.{name}": script
    for group, cases in tomllib.loads((FOLDER / "calls.toml").read_text()).items()
    for name, script in cases.items()
}
TYPES = {"i8": "int8", "u8": "uint8", "i16": "int16", "i32": "int32", "b": "bool"}


class Torch:
    def __init__(self):
        import torch

        self.torch = torch
        self.types = {short: getattr(torch, name) for short, name in TYPES.items()}
        self.index_type = "int64"

    def tensor(self, array):
        return self.torch.tensor(array)

    def aliases(self, a, b):
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


class Npusim:
    def __init__(self, device):
        self.tensor = device.tensor
        self.types = TYPES
        self.index_type = "int32"

    def aliases(self, a, b):
        return a.aliases(b)


def names_for(library):
    def of(values, t="int32"):
        return library.tensor(np.array(values).astype(str(t).removeprefix("torch.")))

    def n(*shape, t="int32"):
        """Scattered values from -40 to 56, or scattered truths."""
        values = (np.arange(math.prod(shape)) * 37 % 97 - 40).reshape(shape)
        return of(values > 0 if t == library.types["b"] else values, t)

    def put(tensor, key, value):
        tensor[key] = value
        return tensor

    def at(positions):
        return of(positions, library.index_type)

    return {"n": n, "of": of, "at": at, "put": put, "S": slice(None), **library.types}


def describe(library, value, x):
    """Type, shape and a checksum; for a view of x also where it lies."""
    if isinstance(value, list | tuple):
        return "[" + "; ".join(describe(library, each, x) for each in value) + "]"
    if not hasattr(value, "stride"):
        return repr(value)
    array = value.clone().numpy()  # numpy() would pin a PyTorch storage
    # PyTorch sums into int64.
    array = array.astype("int32") if array.dtype == np.int64 else array
    text = f"{array.dtype}{list(array.shape)} {zlib.crc32(array.tobytes()):08x}"
    if value is x:
        text += " itself"
    if array.size and x is not None and library.aliases(value, x):
        strides = [step for step, size in zip(value.stride(), array.shape, strict=True) if size > 1]
        text += f" at {value.storage_offset()} by {strides}"
    return text


def run(library, script):
    """For each line, its result or its new variables, and then x if it has changed."""
    names, seen, last_x = names_for(library), [], None
    for line in script.splitlines():
        first = ast.parse(line).body[0]
        try:
            with warnings.catch_warnings(action="ignore"):
                if isinstance(first, ast.Expr):
                    result = eval(line, names)
                else:
                    exec(line, names)
                    result = names["v"] if line.startswith("v") else None
            text = describe(library, result, names.get("x"))
        except (RuntimeError, IndexError, TypeError, ValueError):
            text = "refused"
        x = describe(library, names.get("x"), names.get("x"))
        seen.append(text if x == last_x else f"{text}, then x is {x}")
        last_x = x
    return seen


if __name__ == "__main__":
    oracle = Torch()
    results = {name: run(oracle, script) for name, script in CASES.items()}
    golden = {"torch": oracle.torch.__version__, "cases": results}
    (FOLDER / "calls.json").write_text(json.dumps(golden, indent=0) + "\n")
