// What is said about a stream when its file is read.
#include <fmt/format.h>

#include "model/core/command_notes.h"
#include "model/u55/decode.h"
#include "model/u55/frontend.h"
#include "model/u55/limits.h"

namespace npusim::u55 {

std::vector<std::string> stream_notes(const NpuConfig& config,
                                      std::span<const std::uint32_t> words) {
  NoteOnCommands undefined;
  NoteOnCommands odd_lengths;
  NoteOnCommands mislabelled;
  const int alignment = facts_of(config).dma_alignment;
  Frontend frontend(config);
  visit_commands(frontend, words, [&](const Command& command) {
    if (const auto problems = broken_limits(config, command); !problems.empty()) {
      undefined.add(command, problems.front().problem +
                                 "; the hardware's result is undefined, and may not be npusim's");
    }
    const auto* dma = std::get_if<DmaOperation>(&command);
    if (dma != nullptr && dma->bytes % alignment != 0) {
      odd_lengths.add(command, fmt::format("copies {} bytes, no multiple of {}; npusim moves "
                                           "just those, and the hardware may round up",
                                           dma->bytes, alignment));
    }
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op != nullptr && has_mislabelled_ifm2(*op, frontend.registers())) {
      mislabelled.add(command,
                      "has an int16 IFM and an IFM2 marked uint8, as in Vela 3.2's MEAN; npusim "
                      "reads both as int16, and what the hardware does is unknown");
    }
  });
  std::vector<std::string> notes;
  for (const NoteOnCommands* note : {&undefined, &odd_lengths, &mislabelled}) {
    note->append_to(notes);
  }
  return notes;
}

// Such a U65-256 has the CONFIG word of a U55-256, but Vela starts every U65 stream with
// PARALLEL_MODE, which the U55 lacks.
void refuse_unmarked_u65(std::uint32_t config_word, std::span<const std::uint32_t> words) {
  if (words.empty() || static_cast<std::uint16_t>(words[0]) != isa::SET_PARALLEL_MODE) return;
  for (const NpuConfig& config : NpuConfig::all()) {
    if (config.product != Product::U65 || (config.config_word() & 0x0FFFFFFF) != config_word) {
      continue;
    }
    throw Error(fmt::format(
        "its commands are for an {}, but its CONFIG word {:#x} has the U55's product number. Vela "
        "up to 3.2 writes that, and Arm's driver refuses it; compile it with a newer Vela",
        config.name(), config_word));
  }
}

}  // namespace npusim::u55
