"""An LSTM, whose state lives in variable tensors.

Vela follows TensorFlow Lite Micro's tanh and sigmoid, from which LiteRT's LSTM differs by a code or
two. This one case therefore takes TensorFlow Lite Micro's reference kernel as its oracle.
"""

from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime

from npusim import golden

from .builder import Quant, Tensor, options
from .case import USUAL_TARGETS
from .network import Network

SEED = 24
STEPS, FEATURES, CELLS = 3, 12, 20


def _model() -> bytes:
    n = Network(SEED)
    x = n.input((1, STEPS, FEATURES))
    hidden = Quant(0.0061, -3)

    def gates(width: int) -> list[Tensor]:
        codes = (n.weights((CELLS, width)).astype(np.int8) for _ in range(4))
        return [n.constant(gate, Quant(0.011), "weights") for gate in codes]

    biases = n.rng.integers(-4000, 4000, (4, CELLS), np.int32)
    inputs = [
        x,
        *gates(FEATURES),
        *gates(CELLS),
        *[None] * 3,  # No peephole weights.
        *(n.constant(bias, Quant(0.011 * x.scale), "bias") for bias in biases),
        *[None] * 2,  # No projection.
        n.tensor("output_state", (1, CELLS), "int8", hidden, variable=True),
        n.tensor("cell_state", (1, CELLS), "int16", Quant(2**-12), variable=True),
        *[None] * 4,  # No layer normalization.
    ]
    intermediates = [n.tensor(f"gate{i}", (0,), "float32", None) for i in range(4)]
    intermediates.append(n.tensor("hidden", (0,), "int8", hidden))
    tanh = schema.ActivationFunctionType.TANH
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=tanh)
    result = (1, STEPS, CELLS), "int8", hidden
    y = n.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, settings, intermediates)
    return n.serialize([y])


def write(folder: Path) -> None:
    """The case, and in later_runs/ the outputs of two more runs on the same input with no reset."""
    model = _model()
    inputs = golden.random_inputs(model, SEED)
    interpreter = runtime.Interpreter.from_bytes(model)
    outputs = []
    for _ in range(3):
        interpreter.set_input(inputs[0], 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).copy())
    golden.make_case(model, folder, USUAL_TARGETS, inputs=inputs, expected=outputs[:1])
    (folder / ".npusim-exclude").write_text(
        "# Data for the tests, and no part of the case.\nlater_runs\n"
    )
    (folder / "later_runs").mkdir()
    np.save(folder / "later_runs" / "second.npy", outputs[1])
    np.save(folder / "later_runs" / "third.npy", outputs[2])
