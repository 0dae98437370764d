import pytest
from check_includes import folder_cycle, text_violations, violation


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("model/a.cpp", "systemc"),
        ("model/a.cpp", "npusim/driver/tensor.h"),
        ("model/base/a.cpp", "model/core/geometry.h"),
        ("model/datapath/a.cpp", "model/u55/shram.h"),
        ("sim/u85/a.cpp", "sim/u55/constants.h"),
        ("sim/a.cpp", "traces/event.h"),
        ("driver/a.cpp", "model/datapath/arithmetic.h"),
        ("traces/a.cpp", "npusim/sim/system.h"),
        ("conformance/reference/a.cpp", "npusim/model/array.h"),
        ("conformance/reference/a.cpp", "fmt/format.h"),
        ("conformance/a.cpp", "tools/cli/console.h"),
        ("examples/a.cpp", "model/base/unaligned.h"),
        ("model/include/npusim/model/a.h", "model/base/unaligned.h"),
    ],
)
def test_forbidden_includes_are_reported(file, header):
    assert violation(file, header)


def test_allowed_includes_pass():
    assert violation("driver/a.cpp", "model/weights/mlw_encoder.h") is None
    assert violation("conformance/reference/a.cpp", "vector") is None
    assert violation("sim/a.cpp", "tlm_utils/simple_target_socket.h") is None


def test_a_product_is_named_only_by_its_family_and_the_registry():
    text = "return config.product == Product::U55;"
    assert text_violations("sim/units/a.cpp", text)
    assert not text_violations("sim/u55/a.cpp", text)
    assert not text_violations("sim/families.cpp", text)


def test_libraries_name_no_flags():
    assert text_violations("traces/a.cpp", 'throw Error("use --npu");')
    assert not text_violations("tools/cli/a.cpp", 'throw Error("use --npu");')
    assert not text_violations("driver/a.cpp", 'throw Error("run vela --optimise Size");')


def test_a_ring_of_folders_is_found():
    sources = {f"sim/{a}/x.h": f'#include "sim/{b}/x.h"' for a, b in ("ab", "bc", "ca")}
    assert set(folder_cycle(sources)) == {"sim/a", "sim/b", "sim/c"}
    assert not folder_cycle(sources | {"sim/c/x.h": ""})
