// How every family frames its commands. What the codes and fields mean is in the family's table.
#pragma once

#include <npusim/model/config.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::isa {

// A command's value is its 16-bit parameter or, if it has a payload, the payload with the
// parameter above it in bits 47:32.
struct Field {
  std::string_view name;
  int shift = 0;
  int bits = 16;
  std::string_view choices;  // names of the values 0, 1, ..., separated by commas

  constexpr std::uint64_t mask() const { return (std::uint64_t{1} << bits) - 1; }
  constexpr std::uint64_t get(std::uint64_t value) const { return value >> shift & mask(); }
  constexpr std::uint64_t put(std::uint64_t field) const { return (field & mask()) << shift; }
};

constexpr unsigned product_bit(Product product) { return 1U << static_cast<int>(product); }

struct CommandSpec {
  std::string_view name;  // Arm's, without NPU_
  std::uint16_t code;     // the low half of the first word
  std::span<const Field> fields;
  unsigned products;  // the product_bit() of each one that has it

  constexpr bool exists_on(Product product) const { return (products & product_bit(product)) != 0; }
};

inline constexpr std::uint16_t kPayloadBit = 0x4000;
inline constexpr int kSlotCount = 0x400;

constexpr bool has_payload(std::uint16_t code) { return (code & kPayloadBit) != 0; }
// BRANCH is the one action with a payload.
constexpr bool is_action(std::uint16_t code) {
  return code < 0x100 || code == (kPayloadBit | 0x100);
}
constexpr bool is_well_formed(std::uint16_t code) { return (code & ~(kPayloadBit | 0x1FF)) == 0; }
// A dense index for each well-formed code.
constexpr int slot(std::uint16_t code) { return (code & 0x1FF) | (code & kPayloadBit) >> 5; }

class CommandSet {
 public:
  explicit constexpr CommandSet(std::span<const CommandSpec> commands) : commands_(commands) {
    for (const CommandSpec& spec : commands) by_slot_[slot(spec.code)] = &spec;
  }

  constexpr std::span<const CommandSpec> all() const { return commands_; }
  // Null for an unknown command.
  constexpr const CommandSpec* find(std::uint16_t code) const {
    return is_well_formed(code) ? by_slot_[slot(code)] : nullptr;
  }

  // The text form of <npusim/model/stream.h>.
  std::string disassemble(std::span<const std::uint32_t> words) const;
  std::vector<std::uint32_t> assemble(std::string_view listing) const;
  // Appends the words of one line, if it has a command.
  void assemble_line(std::string_view line, std::vector<std::uint32_t>& words) const;

 private:
  std::span<const CommandSpec> commands_;
  std::array<const CommandSpec*, kSlotCount> by_slot_ = {};
};

// The values of the SET commands.
class SetRegisters {
 public:
  std::uint64_t operator[](std::uint16_t code) const { return values_[slot(code)]; }
  void set(std::uint16_t code, std::uint64_t value) { values_[slot(code)] = value; }

 private:
  std::array<std::uint64_t, kSlotCount> values_ = {};
};

// A command's code, and its value as a Field reads it.
struct CodedValue {
  std::uint16_t code = 0;
  std::uint64_t value = 0;
};

}  // namespace npusim::isa
