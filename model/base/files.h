// Reading and writing whole files. Errors name the file and the cause.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>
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
// The same without a leading byte-order mark.
std::string read_text(const std::string& path, std::uint64_t limit);
// Writes the whole file or leaves the old one as it was, and makes missing folders.
void write_whole(const std::string& path, std::string_view contents);

// Throws Error if one of the files to be written is also read. Empty paths are passed over.
void refuse_overwriting(std::span<const std::string> read, std::span<const std::string> written);

}  // namespace npusim
