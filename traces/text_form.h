// The text form: one event to a line, with memory images in $readmemh files.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "traces/event.h"
#include "traces/streams.h"

namespace npusim::traces {

inline constexpr std::string_view kTextMagic = "npusim-trace";
// Version 2 adds streams as listings. A text without any stays at version 1.
inline constexpr std::uint32_t kListingVersion = 2;

// Opens an image by the name that the text gives it. Throws Error.
using ImageOpener = std::function<std::unique_ptr<std::istream>(const std::string&)>;

// The loads in `listed` are written as commands.
std::unique_ptr<EventWriter> make_text_writer(const std::filesystem::path& path,
                                              const NpuConfig& config, StreamPlaces listed = {});
// The stream must outlive the reader.
std::unique_ptr<EventReader> make_text_reader(std::istream& input, ImageOpener open_image);

// An event's line, with a summary in place of any image.
std::string event_text(const NpuConfig& config, const Event& event);

}  // namespace npusim::traces
