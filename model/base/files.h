// Reading and writing whole files. Errors name the file and the cause.
#pragma once

#include <npusim/model/error.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace npusim {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

// Refuses a folder, a Git LFS pointer, and a file over the limit before reading it. A relative path
// counts from `folder`, if that is given.
std::vector<std::uint8_t> read_bytes(const std::string& path, std::uint64_t limit,
                                     const std::string& folder = {});
// The same as plain_text() gives it.
std::string read_text(const std::string& path, std::uint64_t limit);
// Up to `count` bytes of a regular file; none if it cannot be read.
std::vector<std::uint8_t> read_start(const std::string& path, std::size_t count);
// Writes the whole file or leaves the old one as it was, and makes missing folders.
void write_whole(const std::string& path, std::string_view contents);
// Replaces the file by what `update` returns, which may read it. Other processes that update a file
// in the same folder wait their turn.
void update_whole(const std::string& path, const std::function<std::string()>& update);

// An empty file without a name, in the folder for temporary files.
OpenFile scratch_file();
std::string path_of_descriptor(int descriptor);
Error read_failure(const std::string& path);  // by errno
Error write_failure(const std::string& path, std::error_code code);

}  // namespace npusim
