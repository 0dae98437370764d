#pragma once

#include <memory>

#include "model/core/frontend.h"

namespace npusim::u85 {

std::unique_ptr<Frontend> make_frontend(const NpuConfig& config);

}  // namespace npusim::u85
