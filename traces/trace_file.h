#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>

#include "traces/event.h"
#include "traces/text_form.h"

namespace npusim::traces {

inline constexpr std::size_t kTraceStartBytes = 64 << 10;
// is_trace() for a file's first kTraceStartBytes.
bool has_trace_start(std::string_view start);

// Tells the form from the first byte. The stream must outlive the reader.
std::unique_ptr<EventReader> make_reader(std::istream& input, ImageOpener open_image);

// A trace on disk, in either form. Its errors and places name the file.
class TraceFile final : public EventReader {
 public:
  explicit TraceFile(const std::filesystem::path& path);

  const NpuConfig& config() const override { return reader_->config(); }
  std::optional<Event> next() override;
  std::string place() const override { return name_ + ": " + reader_->place(); }

 private:
  std::string name_;
  std::unique_ptr<std::istream> input_;
  std::unique_ptr<EventReader> reader_;
};

}  // namespace npusim::traces
