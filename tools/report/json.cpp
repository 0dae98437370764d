#include "tools/report/json.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

namespace npusim::cli {

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      i += c == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      throw Error(fmt::format("JSON nesting is over the limit of {}", kMaxDepth));
    }
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Error(fmt::format("not valid JSON: {:.200}", message.substr(message.find("] ") + 2)));
  }
}

void add_rtl_fields(Json& report, const sim::RtlReport& rtl) {
  report["rtl"] = Json::object();
  for (const sim::RtlUnitReport& unit : rtl.units) {
    report["rtl"][unit.name] = {{"cycles", unit.cycles},
                                {"transactions", unit.transactions},
                                {"source", unit.source},
                                {"bypassed", unit.bypassed}};
  }
  report["rtl_mismatch"] = nullptr;
  if (!rtl.mismatch) return;
  const sim::RtlMismatch& found = *rtl.mismatch;
  report["rtl_mismatch"] = {{"unit", found.unit},     {"operation", found.operation},
                            {"offset", found.offset}, {"coordinate", found.coordinate},
                            {"inputs", found.inputs}, {"expected", found.expected},
                            {"actual", found.actual}, {"cycle", found.cycle},
                            {"seed", found.seed},     {"waveform", found.waveform}};
}

}  // namespace npusim::cli
