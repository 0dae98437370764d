#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "model/base/files.h"

namespace npusim {

// Whether what is written to the path is added to a stream, and replaces no file: a pipe, a device,
// one of this process's descriptors, or the file that its standard output or error goes to.
bool is_stream_output(const std::filesystem::path& path);

// A file that is written piece by piece and appears whole or not at all, with the mode of the file
// that it replaces. Where the file system allows it, the file has no name until then, so that even
// a killed process leaves nothing. A stream gets all of it at commit(). Throws Error.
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
  [[noreturn]] void fail() const;
  template <typename Take>
  void read_back(const Take& take);
  void send_to_stream();
  void replace_target();

  std::filesystem::path path_;
  std::filesystem::path target_;   // behind any symbolic link
  std::filesystem::path partial_;  // empty once committed, and for a stream
  bool nameless_ = true;           // or else the file is written under partial_
  OpenFile file_;
  std::uint64_t limit_bytes_;
  std::uint64_t bytes_ = 0;
};

}  // namespace npusim
