"""Fixtures that run a test on chosen NPU configurations. Installing npusim registers them.

    @pytest.mark.npu("u55-32", "u65-512", mode="fast")
    def test_kernel(npu_device): ...

Without the marker a test runs on the six U55 and U65 configurations in timed mode, or on those that
`pytest --npu NAME` names. That option narrows a marker's, and `--npu-mode` overrides the mode.
"""

from collections.abc import Iterable, Iterator

import pytest

import npusim

_DEFAULT_CONFIGURATIONS = ["u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512"]
_MODES = {"timed": ["timed"], "fast": ["fast"], "both": ["fast", "timed"]}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npusim")
    group.addoption(
        "--npu",
        action="append",
        default=[],
        help="run the npu fixtures on these configurations only, such as u55-128,u65-512",
    )
    group.addoption("--npu-mode", choices=list(_MODES), help="the mode of the npu_device fixture")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "npu(*names, mode='timed'): the configurations and mode of the npu fixtures"
    )
    _configurations(config.getoption("--npu"))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("npu") or pytest.mark.npu.mark
    _check_markers(metafunc)
    if "npu" in metafunc.fixturenames:
        allowed = _configurations(metafunc.config.getoption("--npu"))
        wanted = _configurations(marker.args) or (
            npusim.CONFIGURATIONS if allowed else _DEFAULT_CONFIGURATIONS
        )
        chosen = [name for name in wanted if name in allowed or not allowed]
        metafunc.parametrize("npu", chosen, indirect=True)
    if "npu_mode" in metafunc.fixturenames:
        mode = metafunc.config.getoption("--npu-mode") or marker.kwargs.get("mode", "timed")
        if mode not in _MODES:
            raise pytest.UsageError(f"the npu marker's mode must be timed, fast or both: {mode!r}")
        metafunc.parametrize("npu_mode", _MODES[mode], indirect=True)


def _check_markers(metafunc: pytest.Metafunc) -> None:
    """Refuses what would be ignored. A marker on a class or module may cover other tests too."""
    test = metafunc.definition
    for marker in test.iter_markers("npu"):
        if unknown := sorted(set(marker.kwargs) - {"mode"}):
            raise pytest.UsageError(f"the npu marker takes names and mode=, not {unknown[0]}=")
    own = [marker for marker in test.own_markers if marker.name == "npu"]
    if len(own) > 1:
        raise pytest.UsageError(f"{test.name} has several npu markers; give one all the names")
    for marker in own:
        for fixture, given in ("npu", marker.args), ("npu_mode", marker.kwargs):
            if given and fixture not in metafunc.fixturenames:
                raise pytest.UsageError(
                    f"the npu marker of {test.name} needs the fixture {fixture} or npu_device"
                )


def _configurations(names: Iterable[str]) -> list[str]:
    """Short names, such as "u55-128"."""
    chosen = [part.lower().removeprefix("ethos-") for name in names for part in name.split(",")]
    for name in chosen:
        if name not in npusim.CONFIGURATIONS:
            choices = ", ".join(npusim.CONFIGURATIONS)
            raise pytest.UsageError(f"unknown NPU {name!r}; choose from {choices}")
    return chosen


@pytest.fixture
def npu(request: pytest.FixtureRequest) -> str:
    """The name of each chosen configuration, such as "u55-128"."""
    return str(request.param)


@pytest.fixture
def npu_mode(request: pytest.FixtureRequest) -> str:
    """The name of each chosen mode: "timed" or "fast"."""
    return str(request.param)


@pytest.fixture
def npu_device(npu: str, npu_mode: "npusim.Mode") -> Iterator["npusim.Device"]:
    """A new device of each chosen configuration and mode. A sanitizer finding fails the test."""
    device = npusim.Device(npu, mode=npu_mode, sanitize=True)
    yield device
    if findings := device.take_findings():
        pytest.fail("\n".join(finding.message for finding in findings), pytrace=False)
