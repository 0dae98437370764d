// What a file under a checked path is. Its content decides, and its name where that says nothing,
// so that a damaged file keeps its role.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace npusim::conformance {

enum class FileRole {
  CompiledModel,  // also a damaged one
  Source,         // or other data that goes with a compiled model
  Tensor,
  Trace,
  ViewCases,
  DanglingLink,
  Code,  // C or C++ without a model in it
  Other,
};

FileRole role_of_file(const std::filesystem::path& path);

// Whether the name is one that Vela or a build script gives to a compiled model.
bool is_named_as_compiled(const std::filesystem::path& path);

// What "input0.npy" or "Expected12.BIN" stands for.
struct TensorSlot {
  bool expected = false;
  std::size_t index = 0;
};
std::optional<TensorSlot> slot_of_name(const std::filesystem::path& path);

}  // namespace npusim::conformance
