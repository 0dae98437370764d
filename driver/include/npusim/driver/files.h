// Files as users have them. Everything here throws Error with the file's name and the cause.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver {

inline constexpr std::uint64_t kMaxFileBytes = std::uint64_t{2} << 30;

// Refuses a folder, a Git LFS pointer, and a file over the limit before reading it. FILE:NAME gives
// the declaration of one array of a C source file.
std::vector<std::uint8_t> read_file(const std::string& path, std::uint64_t limit = kMaxFileBytes);
// The same without a leading byte-order mark.
std::string read_text_file(const std::string& path, std::uint64_t limit = kMaxFileBytes);
// Writes the whole file or leaves the old one as it was, and makes missing folders.
void write_file(const std::string& path, std::span<const std::uint8_t> bytes);
void write_file(const std::string& path, std::string_view text);

// NumPy's .npy: versions 1 to 3, C or Fortran order, either byte order.
Array parse_npy(std::span<const std::uint8_t> file);
std::vector<std::uint8_t> to_npy(const Array& array);
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const Array& array);

}  // namespace npusim::driver
