#include "driver/formats/c_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "driver/formats/c_tokens.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"

namespace npusim::driver {
namespace {

// Reads what follows an opening brace, as far as it is a list of bytes. A nested brace starts anew.
ByteList read_braced_list(CTokens& tokens) {
  ByteList list;
  const auto stop = [&](std::string problem) {
    list.problem_position = tokens.position();
    list.problem = tokens.peek().empty() ? "the array is cut off before its closing brace"
                                         : std::move(problem);
    return std::move(list);
  };
  bool wants_value = true;
  for (std::string_view token = tokens.next(); token != "}"; token = tokens.next()) {
    if (token.starts_with('"') && list.bytes.empty()) return read_string_literals(token, tokens);
    if (token == "{") {
      list.bytes.clear();
      wants_value = true;
    } else if (!wants_value) {
      if (token != ",") return stop(fmt::format("a comma is missing before '{:.20}'", token));
      wants_value = true;
    } else {
      const int sign = token == "-" ? -1 : 1;
      if (sign < 0) token = tokens.next();
      const std::optional<std::int64_t> value = parse_c_integer(token);
      if (!value || *value > (sign < 0 ? 128 : 255)) {
        return stop(fmt::format("'{:.20}' is not a byte", token));
      }
      list.bytes.push_back(static_cast<std::uint8_t>(sign * *value));
      wants_value = false;
    }
  }
  return list;
}

}  // namespace

bool looks_like_c_source(ByteSpan file) {
  const std::string_view text = as_text(file);
  if (file_kind(file) != FileKind::Unknown) return false;
  if (has_utf16_mark(text)) return true;
  return text.substr(0, 4096).find('\0') == std::string_view::npos &&
         text.find_first_of("{\"") != std::string_view::npos;
}

Bytes parse_c_array(std::string_view source) {
  const std::string text = c_source_text(source);
  CTokens tokens(text);
  ByteList best;
  int models = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    const bool literal = token.starts_with('"');
    if (token != "{" && !literal) continue;
    ByteList list = literal ? read_string_literals(token, tokens) : read_braced_list(tokens);
    const bool is_model = file_kind(list.bytes) != FileKind::Unknown;
    models += is_model ? 1 : 0;
    // A string without a zero byte is ordinary text.
    if (!is_model && list.is_string && std::ranges::count(list.bytes, 0) == 0) continue;
    if (is_model || (models == 0 && list.bytes.size() > best.bytes.size())) best = std::move(list);
  }
  if (models > 1) {
    throw Error(fmt::format("the source holds {} models; keep one array in the file", models));
  }
  if (best.bytes.empty()) throw OtherKindOfFile("not a model: the text holds no C array of bytes");
  if (best.problem.empty()) return std::move(best.bytes);
  const auto line = 1 + std::ranges::count(text.substr(0, best.problem_position), '\n');
  const std::string problem = fmt::format("line {}: {}", line, best.problem);
  if (models == 0) throw OtherKindOfFile(problem);
  throw Error(problem);
}

}  // namespace npusim::driver
