#include "driver/formats/c_declarations.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "driver/formats/c_tokens.h"
#include "driver/formats/file_kind.h"
#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/parse_number.h"

namespace npusim::driver {
namespace {

std::optional<DataType> c_type_named(std::string_view word) {
  using enum DataType;
  constexpr std::array<std::pair<std::string_view, DataType>, 17> kTypes = {{
      {"char", Int8},
      {"int8_t", Int8},
      {"q7_t", Int8},
      {"uint8_t", UInt8},
      {"short", Int16},
      {"int16_t", Int16},
      {"q15_t", Int16},
      {"uint16_t", UInt16},
      {"int", Int32},
      {"int32_t", Int32},
      {"q31_t", Int32},
      {"uint32_t", UInt32},
      {"int64_t", Int64},
      {"float", Float32},
      {"float32_t", Float32},
      {"double", Float64},
      {"bool", Bool},
  }};
  for (const auto& [name, type] : kTypes) {
    if (name == word) return type;
  }
  return std::nullopt;
}

// Returns false if the word is no number of that type.
bool append_element(std::string_view word, DataType type, Bytes& bytes) {
  if (word.starts_with('(')) word.remove_prefix(word.find(')') + 1);  // a cast
  if (word.starts_with('+')) word.remove_prefix(1);
  const auto append = [&](auto value) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(&value);
    bytes.insert(bytes.end(), first, first + element_bytes(type));
    return true;
  };
  if (is_float(type)) {
    if (word.ends_with('f') || word.ends_with('F')) word.remove_suffix(1);
    const auto take = [&](auto value) { return value && append(*value); };
    return type == DataType::Float32 ? take(parse_as<float>(word)) : take(parse_as<double>(word));
  }
  if (word == "true" || word == "false") return append(std::int64_t{word == "true"});
  const bool negative = word.starts_with('-');
  const std::optional<std::int64_t> magnitude = parse_c_integer(word.substr(negative ? 1 : 0));
  if (!magnitude || *magnitude < 0) return false;
  // Either sign is allowed, since generators write a signed type's values as hexadecimal bytes.
  const int bits = 8 * element_bytes(type);
  const bool fits = bits == 64 || (negative ? *magnitude <= std::int64_t{1} << (bits - 1)
                                            : *magnitude < std::int64_t{1} << bits);
  return fits && append(negative ? -*magnitude : *magnitude);
}

// What the words before an initializer say.
class Declarator {
 public:
  void take(std::string_view token, std::string_view next) {
    if (token == "[" && depth_ == 0 && !name_.empty()) is_array_ = named_ = true;
    if (token == "(" || token == "[") ++depth_;
    if (token == ")" || token == "]") depth_ = std::max(depth_ - 1, 0);
    if (depth_ > 0 || named_ || !is_c_word_character(token[0]) || next == "(") return;
    if (token == "array" || token == "vector") is_array_ = true;
    is_unsigned_ = is_unsigned_ || token == "unsigned";
    if (!type_) type_ = c_type_named(token);
    name_ = token;
  }

  bool is_array() const { return is_array_; }
  std::string_view name() const { return name_; }
  DataType type() const {
    if (!is_unsigned_) return type_.value_or(DataType::UInt8);
    if (type_ == DataType::Int8) return DataType::UInt8;
    return type_ == DataType::Int16 ? DataType::UInt16 : DataType::UInt32;
  }

 private:
  std::string_view name_;
  std::optional<DataType> type_;
  int depth_ = 0;
  bool named_ = false;
  bool is_array_ = false;
  bool is_unsigned_ = false;
};

// Reads up to the brace that closes the one just read.
ByteList read_elements(CTokens& tokens, DataType type) {
  constexpr std::size_t kLongestElement = 100;
  ByteList list;
  const auto complain = [&](std::string problem) {
    if (!list.problem.empty()) return;
    list.problem = std::move(problem);
    list.problem_position = tokens.position();
  };
  std::string element;
  bool after_word = false;
  for (std::int64_t depth = 1; depth > 0;) {
    const std::string_view token = tokens.next();
    if (token.empty()) {
      complain("the array is cut off before its closing brace");
      break;
    }
    const bool is_word = is_c_word_character(token[0]);
    if (token != "," && token != "{" && token != "}") {
      if (is_word && after_word) element += ' ';  // so that a missing comma shows
      if (element.size() < kLongestElement) element += token.substr(0, kLongestElement);
    } else if (!element.empty() && list.problem.empty() &&
               (element.size() >= kLongestElement || !append_element(element, type, list.bytes))) {
      complain(fmt::format("'{:.20}' is no {} value", element, to_string(type)));
    }
    if (token == "," || token == "{" || token == "}") element.clear();
    depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    after_word = is_word;
  }
  return list;
}

}  // namespace

const Bytes& CArray::whole_bytes() const {
  if (!problem.empty()) throw Error(problem);
  return bytes;
}

std::vector<CArray> c_arrays(std::string_view source, std::string_view name) {
  const std::string text = c_source_text(source);
  CTokens tokens(text);
  std::vector<CArray> arrays;
  Declarator declarator;
  std::size_t start = 0;    // of the declaration
  std::size_t counted = 0;  // lines are counted up to here
  std::int64_t line = 1;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    const bool is_string = token.starts_with('"');
    if (declarator.is_array() && (token == "{" || (is_string && tokens.peek() != ")"))) {
      const bool spelled = is_string || tokens.peek().starts_with('"');
      ByteList list = spelled ? read_string_literals(is_string ? token : tokens.next(), tokens)
                              : read_elements(tokens, declarator.type());
      CArray array{std::string(declarator.name()), spelled ? DataType::UInt8 : declarator.type(),
                   std::move(list.bytes)};
      if (!list.problem.empty()) {
        line += std::count(text.begin() + counted, text.begin() + list.problem_position, '\n');
        counted = list.problem_position;
        array.problem = fmt::format("line {}: {}", line, list.problem);
      }
      if (array.name == name) array.declaration = text.substr(start, tokens.position() - start);
      if (name.empty() ? !array.bytes.empty() : array.name == name)
        arrays.push_back(std::move(array));
    } else if (token != ";" && token != "{" && token != "}") {
      declarator.take(token, tokens.peek());
      continue;
    }
    declarator = {};
    start = tokens.position();
  }
  return arrays;
}

std::string listed_arrays(std::span<const CArray> arrays) {
  constexpr std::size_t kMostListed = 8;
  std::string text;
  for (const CArray& array : arrays.first(std::min(arrays.size(), kMostListed))) {
    text += fmt::format("{}{:.60} ({} bytes)", text.empty() ? "" : ", ", array.name,
                        array.bytes.size());
  }
  return arrays.size() > kMostListed ? text + ", ..." : text;
}

std::optional<Bytes> read_named_array(const std::string& path) {
  const std::size_t colon = path.rfind(':');
  std::error_code ignored;
  if (colon == std::string::npos || colon + 1 == path.size() ||
      std::filesystem::exists(path, ignored) ||
      !std::filesystem::is_regular_file(path.substr(0, colon), ignored)) {
    return std::nullopt;
  }
  const Bytes file = read_bytes(path.substr(0, colon), kMaxFileBytes);
  return with_context(path, [&] {
    const std::vector<CArray> named = c_arrays(as_text(file), path.substr(colon + 1));
    if (named.size() > 1) throw Error("the file has several arrays of that name; keep one");
    if (named.empty()) {
      const std::string others = listed_arrays(c_arrays(as_text(file)));
      throw Error("the file has no such array" + (others.empty() ? "" : "; it has " + others));
    }
    named[0].whole_bytes();
    const std::string text = named[0].declaration + ";\n";
    return Bytes(text.begin(), text.end());
  });
}

Array parse_c_tensor(std::string_view source, DataType type, const Shape& shape) {
  std::vector<CArray> arrays = c_arrays(source);
  if (arrays.empty()) throw Error("the text holds no C array of numbers");
  const auto elements = static_cast<std::uint64_t>(element_count(shape));
  const auto type_in = [&](const CArray& array) {
    return element_bytes(array.type) == 1 || (!is_float(array.type) && !is_float(type) &&
                                              element_bytes(array.type) == element_bytes(type))
               ? type
               : array.type;
  };
  std::vector<CArray> fitting;
  for (const CArray& array : arrays) {
    if (file_kind(array.bytes) == FileKind::Npy ||
        array.bytes.size() == elements * element_bytes(type_in(array))) {
      fitting.push_back(array);
    }
  }
  if (fitting.empty()) {
    if (arrays.size() == 1) arrays[0].whole_bytes();
    throw Error(fmt::format("no array has the {} values of {} {}; there are {}", elements,
                            to_string(type), shape_string(shape), listed_arrays(arrays)));
  }
  if (fitting.size() > 1) {
    throw Error(
        fmt::format("several arrays fit: {}; name one as FILE:NAME", listed_arrays(fitting)));
  }
  const Bytes& bytes = fitting[0].whole_bytes();
  return file_kind(bytes) == FileKind::Npy ? parse_npy(bytes)
                                           : Array{type_in(fitting[0]), shape, bytes};
}

}  // namespace npusim::driver
