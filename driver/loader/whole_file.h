#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "driver/loader/bytes.h"

namespace npusim::driver {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

// Writes a file piece by piece. Until commit(), any old file stays as it was. Throws Error.
class WholeFileWriter {
 public:
  explicit WholeFileWriter(const std::string& path);
  ~WholeFileWriter();
  WholeFileWriter(const WholeFileWriter&) = delete;
  WholeFileWriter& operator=(const WholeFileWriter&) = delete;

  void append(ByteSpan bytes);
  void commit();

 private:
  std::string path_;
  std::string target_;   // the path, with symbolic links resolved
  std::string partial_;  // empty when there is nothing to clean up
  OpenFile file_;
};

}  // namespace npusim::driver
