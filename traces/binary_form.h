// The binary form: a header, then compressed chunks of events under a chain of checksums.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string_view>

#include "traces/event.h"

namespace npusim::traces {

inline constexpr std::string_view kBinaryMagic = "\x89NPUTRC\n";

std::unique_ptr<EventWriter> make_binary_writer(const std::filesystem::path& path,
                                                const NpuConfig& config);
// The stream must outlive the reader.
std::unique_ptr<EventReader> make_binary_reader(std::istream& input);

}  // namespace npusim::traces
