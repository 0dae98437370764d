#include "conformance/report/page.h"

#include <fmt/format.h>

namespace npusim::conformance {
namespace {

constexpr std::string_view kPageStyle =
#include "page_css.inc"
    ;
constexpr std::string_view kPageScript =
#include "page_js.inc"
    ;

// Enough for a script to read as text wherever it stands in a page.
std::string script_safe(std::string_view json) {
  std::string text;
  for (const char c : json) {
    if (c == '<' || c == '>' || c == '&') {
      text += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string filled_page(std::string_view page, const Json& data) {
  std::string text(page);
  const auto fill = [&](std::string_view placeholder, std::string_view contents) {
    text.replace(text.find(placeholder), placeholder.size(), contents);
  };
  fill("PAGE_STYLE", kPageStyle);
  fill("PAGE_SCRIPT", kPageScript);
  // Last, since users' names may hold any placeholder.
  fill("REPORT_JSON", script_safe(json_text(data) + '\n'));
  return text;
}

}  // namespace npusim::conformance
