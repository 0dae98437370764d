// The text form of a stream: "offset: NPU_NAME value" or "offset: NPU_NAME field=value ...".
#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <memory>

#include "model/base/user_text.h"
#include "model/core/command_set.h"

namespace npusim {
namespace {

using isa::CommandSpec;
using isa::Field;

// Bits that no field covers; Vela leaves some set.
constexpr std::string_view kOtherBits = "other";
constexpr std::string_view kRawWord = ".word";

// Removes and returns the text before the first separator.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::size_t end = std::min(text.find_first_of(separators), text.size());
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return head;
}

std::string_view take_token(std::string_view& line) {
  std::string_view token;
  while (token.empty() && !line.empty()) token = take_until(line, " \t\r,");
  return token;
}

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::string field_text(const Field& field, std::uint64_t value) {
  std::string_view choices = field.choices;
  for (std::uint64_t index = 0; !choices.empty(); ++index) {
    const std::string_view choice = take_until(choices, ",");
    if (index == value && !choice.empty()) return std::string(choice);
  }
  return value > 0x7FFF ? fmt::format("{:#x}", value) : fmt::format("{}", value);
}

std::string command_text(const CommandSpec& spec, std::uint64_t value) {
  std::string text = fmt::format("NPU_{}", spec.name);
  for (const Field& field : spec.fields) {
    text += spec.fields.size() == 1 ? " " : fmt::format(" {}=", field.name);
    text += field_text(field, field.get(value));
    value &= ~field.put(field.mask());
  }
  if (value != 0) text += fmt::format(" {}={:#x}", kOtherBits, value);
  return text;
}

// Negative numbers stand for their two's complement.
std::uint64_t parse_field(const Field& field, const std::string_view text) {
  std::string_view choices = field.choices;
  for (std::uint64_t index = 0; !choices.empty(); ++index) {
    if (same_name(take_until(choices, ","), text) && !text.empty()) return field.put(index);
  }
  std::string_view digits = text;
  const bool negative = digits.starts_with('-');
  digits.remove_prefix(negative);
  const bool hex = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(hex ? 2 : 0);
  std::uint64_t value = 0;
  const char* end = std::to_address(digits.end());
  const auto parsed = std::from_chars(std::to_address(digits.begin()), end, value, hex ? 16 : 10);
  if (parsed.ec == std::errc::invalid_argument || parsed.ptr != end) {
    throw Error(fmt::format("'{:.40}' is no value for {}", text, field.name));
  }
  if (parsed.ec != std::errc{} || value > (negative ? field.mask() / 2 + 1 : field.mask())) {
    throw Error(fmt::format("{:.40} does not fit the {} bits of {}", text, field.bits, field.name));
  }
  return field.put(negative ? 0 - value : value);
}

std::uint64_t parse_operands(const CommandSpec& spec, std::string_view line) {
  std::uint64_t value = 0;
  std::vector<std::string_view> seen;
  for (std::string_view token = take_token(line); !token.empty(); token = take_token(line)) {
    Field field{"value", 0, isa::has_payload(spec.code) ? 48 : 16};
    if (token.find('=') != std::string_view::npos) {
      const std::string_view name = take_until(token, "=");
      const auto found = std::ranges::find(spec.fields, name, &Field::name);
      if (found != spec.fields.end()) {
        field = *found;
      } else if (name == kOtherBits) {
        field.name = kOtherBits;
      } else {
        throw Error(fmt::format("NPU_{} has no field '{:.40}'", spec.name, name));
      }
    } else if (spec.fields.size() == 1) {
      field = spec.fields.front();
    }
    if (std::ranges::find(seen, field.name) != seen.end()) {
      throw Error(fmt::format("NPU_{} is given its {} twice", spec.name, field.name));
    }
    seen.push_back(field.name);
    value |= parse_field(field, token);
  }
  if (seen.empty() && !spec.fields.empty()) {
    throw Error(fmt::format("NPU_{} needs a value", spec.name));
  }
  return value;
}

}  // namespace

void isa::CommandSet::assemble_line(std::string_view line,
                                    std::vector<std::uint32_t>& words) const {
  line = take_until(line, "#;");
  std::string_view name = take_token(line);
  if (name.ends_with(':')) name = take_token(line);
  if (name.empty()) return;
  if (name == kRawWord) {
    words.push_back(parse_field(Field{"value", 0, 32}, take_token(line)));
    if (!take_token(line).empty()) throw Error(".word takes one value");
    return;
  }
  const std::string_view bare = same_name(name.substr(0, 4), "NPU_") ? name.substr(4) : name;
  const auto spec = std::ranges::find_if(
      commands_, [&](const CommandSpec& row) { return same_name(row.name, bare); });
  if (spec == commands_.end()) throw Error(fmt::format("unknown command '{:.40}'", name));
  const std::uint64_t value = parse_operands(*spec, line);
  const bool payload = isa::has_payload(spec->code);
  words.push_back(spec->code | static_cast<std::uint32_t>(payload ? value >> 32 : value) << 16);
  if (payload) words.push_back(static_cast<std::uint32_t>(value));
}

std::string isa::CommandSet::disassemble(std::span<const std::uint32_t> words) const {
  std::string listing;
  for (std::size_t i = 0; i < words.size(); ++i) {
    listing += fmt::format("{:#08x}: ", 4 * i);
    const CommandSpec* spec = find(static_cast<std::uint16_t>(words[i]));
    if (spec == nullptr || (isa::has_payload(spec->code) && i + 1 == words.size())) {
      listing += fmt::format("{} {:#010x}\n", kRawWord, words[i]);
      continue;
    }
    std::uint64_t value = words[i] >> 16;
    if (isa::has_payload(spec->code)) value = value << 32 | words[++i];
    listing += command_text(*spec, value) + '\n';
  }
  return listing;
}

std::vector<std::uint32_t> isa::CommandSet::assemble(std::string_view listing) const {
  const std::string text = plain_text(listing);
  listing = text;
  std::vector<std::uint32_t> words;
  for (int number = 1; !listing.empty(); ++number) {
    try {
      assemble_line(take_until(listing, "\n"), words);
    } catch (const Error& error) {
      throw Error(fmt::format("line {}: {}", number, error.what()));
    }
  }
  return words;
}

}  // namespace npusim
