#pragma once

#include <string>
#include <string_view>

#include "model/base/json.h"

namespace npusim::conformance {

// An HTML template with page.css in the place of PAGE_STYLE, page.js in that of PAGE_SCRIPT, and
// the data in that of REPORT_JSON. No text in the data can break out of it.
std::string filled_page(std::string_view page, const Json& data);

}  // namespace npusim::conformance
