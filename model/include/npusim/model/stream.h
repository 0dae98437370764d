// Writing and reading command streams.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim {

// Encodes commands as they are given: it adds no wait and chooses no block. Like Vela, it omits
// register writes that change nothing.
class StreamWriter {
 public:
  explicit StreamWriter(const NpuConfig& config) : config_(config) {}

  // Returns the offset, in bytes, of the command's action word. Throws Error, and writes nothing,
  // if a value does not fit its register.
  std::uint32_t add(const Command& command);
  const std::vector<std::uint32_t>& words() const { return words_; }

  // Returns the offset of what comes next, as a target for branches. What follows writes all its
  // registers, since a branch arrives with other values in them.
  std::uint32_t label();
  // Gives the branch that add() put at `branch` a target that was not known then. Throws Error.
  void set_target(std::uint32_t branch, std::uint32_t target);

 private:
  NpuConfig config_;
  std::vector<std::uint32_t> words_;
  std::map<std::uint16_t, std::uint64_t> registers_;
};

// The commands of a stream up to its STOP, with every region base 0. No branch is taken, so each
// command comes once, and a STOP that a branch jumps over is not the end. Throws DeviceFault.
std::vector<Command> decode_stream(const NpuConfig& config, std::span<const std::uint32_t> words);

// The command's fields in words, on several lines. What has its default is left out.
std::string to_string(const Command& command);
std::string to_string(const FeatureMap& map);

// One line per command, for any words at all. assemble() gives back the same words. Without a
// configuration, both use the commands of the U55 and U65.
std::string disassemble(std::span<const std::uint32_t> words);
std::string disassemble(const NpuConfig& config, std::span<const std::uint32_t> words);
// Throws Error with the line number.
std::vector<std::uint32_t> assemble(std::string_view listing);
std::vector<std::uint32_t> assemble(const NpuConfig& config, std::string_view listing);

}  // namespace npusim
