import pytest
from check_includes import violation


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("model/a.cpp", "systemc"),
        ("model/a.cpp", "npusim/driver/tensor.h"),
        ("sim/a.cpp", "traces/event.h"),
        ("driver/a.cpp", "model/datapath/arithmetic.h"),
        ("traces/a.cpp", "npusim/sim/system.h"),
        ("conformance/reference/a.cpp", "npusim/model/array.h"),
        ("conformance/reference/a.cpp", "fmt/format.h"),
        ("conformance/a.cpp", "tools/cli/console.h"),
        ("examples/a.cpp", "model/unaligned.h"),
        ("model/include/npusim/model/a.h", "model/unaligned.h"),
    ],
)
def test_forbidden_includes_are_reported(file, header):
    assert violation(file, header)


def test_allowed_includes_pass():
    assert violation("driver/a.cpp", "model/weights/mlw_encoder.h") is None
    assert violation("conformance/reference/a.cpp", "vector") is None
    assert violation("sim/a.cpp", "tlm_utils/simple_target_socket.h") is None
