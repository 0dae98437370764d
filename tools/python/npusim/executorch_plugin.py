"""Runs ExecuTorch's Arm tests on npusim in place of Arm's FVP. No firmware is needed.

    pytest -p npusim.executorch_plugin backends/arm/test/ops -k "u55 or u85"

Each test's whole program runs with the sanitizer on, and a finding fails the test.
"""

import importlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import npusim

_TESTS = "executorch.backends.arm.test"
# By these ExecuTorch asks whether it has a simulator. Older releases lack some.
_PROBES = (
    "corstone300_installed",
    "corstone300_u65_installed",
    "corstone320_installed",
)


class _Simulator:
    """The plug-in's state in one process."""

    def __init__(self, mode: "npusim.Mode") -> None:
        self.mode = mode
        self.results: list[npusim.Result] = []  # of the present test
        self.tests = 0  # that ran a program

    def run(self, program: Any, inputs: Any) -> tuple[Any, ...]:
        torch = importlib.import_module("torch")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "program.pte")
            path.write_bytes(program.buffer)
            program.write_tensor_data_to_file(folder)
            model = npusim.load(path, mode=self.mode, sanitize=True)
        # The export has fixed every input that is no tensor.
        leaves = torch.utils._pytree.tree_leaves(inputs)
        result = model.run([x.detach().numpy() for x in leaves if torch.is_tensor(x)])
        self.results.append(result)
        if result.findings:
            pytest.fail("\n".join(finding.message for finding in result.findings), pytrace=False)
        return tuple(torch.from_numpy(output.copy()) for output in result.outputs)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        self.results = []
        try:
            yield
        finally:
            if self.results:
                item.user_properties.append(("npusim_runs", len(self.results)))
            if self.results and self.mode == "timed":
                item.user_properties.append(("npusim_cycles", self.results[-1].cycles))

    # Reports reach the main process from pytest-xdist's workers too.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.tests += report.when == "call" and "npusim_runs" in dict(report.user_properties)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"npusim ran the programs of {self.tests} test(s)")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("npusim").addoption(
        "--executorch-mode",
        choices=["fast", "timed"],
        default="fast",
        help="timed also records each test's cycles, as its property npusim_cycles",
    )


def pytest_configure(config: pytest.Config) -> None:
    try:
        utilities = importlib.import_module(f"{_TESTS}.runner_utils")
        stage = importlib.import_module(f"{_TESTS}.tester.serialize").Serialize
    except ImportError as error:
        raise pytest.UsageError(
            f"npusim.executorch_plugin needs ExecuTorch's Arm tests: {error}"
        ) from error

    simulator = _Simulator(config.getoption("--executorch-mode"))
    config.pluginmanager.register(simulator)
    run_elsewhere = stage.run_artifact
    has_runner = utilities.arm_executor_runner_exists

    def run_artifact(self: Any, inputs: Any) -> Any:
        if not str(utilities.get_target_board(self.compile_spec)).startswith("corstone"):
            return run_elsewhere(self, inputs)
        return simulator.run(self.executorch_program_manager, inputs)

    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setattr(stage, "run_artifact", run_artifact)
    for probe in _PROBES:
        patch.setattr(utilities, probe, lambda: True, raising=False)
    patch.setattr(
        utilities,
        "arm_executor_runner_exists",
        lambda board, *more, **named: (
            board.startswith("corstone") or has_runner(board, *more, **named)
        ),
    )
