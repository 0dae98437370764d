#pragma once

#include <string_view>

namespace npusim::cli {

std::string_view version();  // "0.1.0"
// The commit that was built, with "-dirty" after local changes, or "unknown" outside a checkout.
std::string_view git_revision();

}  // namespace npusim::cli
