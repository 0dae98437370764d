// Zip archives in memory, through minizip. libzip would bring OpenSSL into every start of a
// program.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/base/bytes.h"

namespace npusim::driver {

class ZipReader {
 public:
  // The bytes must outlive it.
  explicit ZipReader(ByteSpan file);
  ~ZipReader();
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;

  bool is_open() const { return archive_ != nullptr; }
  // Makes that member the current one, and returns the size that the archive states for it.
  std::optional<std::uint64_t> find(const std::string& name) const;
  // The current member; nothing if it is damaged, encrypted, or neither stored nor deflated.
  std::optional<std::vector<std::uint8_t>> unpack(std::uint64_t stated_bytes) const;

 private:
  void* archive_ = nullptr;
};

// Stored, with a fixed date, so that equal members give equal files. Throws Error.
std::vector<std::uint8_t> to_zip(const std::map<std::string, std::vector<std::uint8_t>>& members);

}  // namespace npusim::driver
