#pragma once

#include <cstdio>
#include <memory>

namespace npusim::driver {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

}  // namespace npusim::driver
