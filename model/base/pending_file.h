#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>

namespace npusim {

// A file that is written piece by piece and appears whole or not at all. Where the file system
// allows it, the file has no name until then, so that even a killed process leaves nothing. Throws
// Error.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path, std::uint64_t limit_bytes = UINT64_MAX);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  void write(std::string_view text);
  void write(std::span<const std::uint8_t> bytes) {
    write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  // Appends what the other file holds so far.
  void append(PendingFile& other);
  // For scratch text: the file loses its name, so that nothing can be left of it.
  void unlink();
  void commit();

 private:
  [[noreturn]] void fail(std::error_code code) const;

  std::filesystem::path path_;
  std::filesystem::path target_;   // behind any symbolic link
  std::filesystem::path partial_;  // empty once committed, and for a pipe or a device
  int nameless_ = -1;              // a descriptor, or -1 if the file is written under partial_
  std::fstream file_;
  std::uint64_t limit_bytes_;
  std::uint64_t bytes_ = 0;
};

}  // namespace npusim
