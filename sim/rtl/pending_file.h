#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace npusim::sim::cosim {

// A file that is written under another name, and takes its own only when it is complete.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path);  // throws Error
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  // A failure to write shows in commit().
  void write(std::string_view text);
  void append(PendingFile& other);
  // For scratch text: the file loses its name, so that nothing can be left of it.
  void unlink();
  void commit();  // throws Error

 private:
  std::string path_;
  std::string temporary_;
  std::fstream stream_;
};

}  // namespace npusim::sim::cosim
