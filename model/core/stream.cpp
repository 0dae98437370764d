#include <npusim/model/stream.h>

#include <utility>

#include "model/base/bytes.h"
#include "model/core/family.h"

namespace npusim {

std::uint32_t StreamWriter::add(const Command& command) {
  for (const auto& [code, value] : family_of(config_).encode(config_, command)) {
    if (!isa::is_action(code)) {
      const auto [entry, is_new] = registers_.try_emplace(code, value);
      if (!is_new && std::exchange(entry->second, value) == value) continue;
    }
    const bool payload = isa::has_payload(code);
    words_.push_back(code | static_cast<std::uint32_t>(payload ? value >> 32 : value) << 16);
    if (payload) words_.push_back(static_cast<std::uint32_t>(value));
  }
  return 4 * (words_.size() - 1);
}

std::vector<Command> decode_stream(const NpuConfig& config, std::span<const std::uint32_t> words) {
  const std::unique_ptr<Frontend> frontend = family_of(config).make_frontend(config);
  frontend->start({}, as_byte_span(words));
  std::vector<Command> commands;
  while (true) {
    const auto* signal = std::get_if<Signal>(&commands.emplace_back(frontend->next()));
    if (signal != nullptr && signal->kind == Signal::Kind::Stop) return commands;
  }
}

std::string disassemble(std::span<const std::uint32_t> words) {
  return family_of(NpuConfig()).commands().disassemble(words);
}

std::vector<std::uint32_t> assemble(std::string_view listing) {
  return family_of(NpuConfig()).commands().assemble(listing);
}

}  // namespace npusim
