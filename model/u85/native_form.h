#pragma once

#include <npusim/model/operation.h>

namespace npusim::u85 {

// An operation that is stated with a U55's rules, restated with the U85's to give the same bytes.
// One that the U85's front end decoded stays as it is. What has no equal, such as saturation at 32
// bits, is left for the encoder to refuse.
KernelOperation native_form(const NpuConfig& config, KernelOperation op);

}  // namespace npusim::u85
