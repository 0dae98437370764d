#include <fmt/format.h>
#include <npusim/model/stream.h>

#include <utility>

#include "model/core/family.h"

namespace npusim {

std::uint32_t StreamWriter::add(const Command& command) {
  const std::vector<isa::CodedValue> values = family_of(config_).encode(config_, command);
  // Whether hardware keeps its registers across a chain is unknown, so like Vela we rewrite them.
  const auto* op = std::get_if<KernelOperation>(&command);
  const bool chained =
      op != nullptr && (op->continues_chain() || op->ofm.storage == MapStorage::Chain);
  if (chained) registers_.clear();
  std::uint32_t offset = 0;
  for (const auto& [code, value] : values) {
    if (!isa::is_action(code)) {
      const auto [entry, is_new] = registers_.try_emplace(code, value);
      if (!is_new && std::exchange(entry->second, value) == value) continue;
    }
    offset = 4 * words_.size();
    const bool payload = isa::has_payload(code);
    words_.push_back(code | static_cast<std::uint32_t>(payload ? value >> 32 : value) << 16);
    if (payload) words_.push_back(static_cast<std::uint32_t>(value));
  }
  if (chained) registers_.clear();
  return offset;
}

std::uint32_t StreamWriter::label() {
  registers_.clear();
  return 4 * words_.size();
}

void StreamWriter::set_target(std::uint32_t branch, std::uint32_t target) {
  const std::size_t index = branch / 4;
  const bool inside = branch % 4 == 0 && index + 1 < words_.size();
  const auto code = static_cast<std::uint16_t>(inside ? words_[index] : 0);
  if (!isa::is_action(code) || !isa::has_payload(code)) {
    throw Error(fmt::format("there is no branch at {:#x}", branch));
  }
  words_[index + 1] = target;
}

std::vector<Command> decode_stream(const NpuConfig& config, std::span<const std::uint32_t> words) {
  std::vector<Command> commands;
  for_each_command(config, words, [&](const Command& command) { commands.push_back(command); });
  return commands;
}

std::string disassemble(const NpuConfig& config, std::span<const std::uint32_t> words) {
  return family_of(config).commands().disassemble(words);
}

std::vector<std::uint32_t> assemble(const NpuConfig& config, std::string_view listing) {
  return family_of(config).commands().assemble(listing);
}

std::string disassemble(std::span<const std::uint32_t> words) {
  return disassemble(NpuConfig(), words);
}

std::vector<std::uint32_t> assemble(std::string_view listing) {
  return assemble(NpuConfig(), listing);
}

}  // namespace npusim
