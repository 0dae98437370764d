#include "driver/formats/npz.h"

#include "model/base/errors.h"
#include "model/base/file_ledger.h"

namespace npusim::driver {

NpzArchive::NpzArchive(ByteSpan file) : archive_(file) {
  if (archive_.is_open()) return;
  throw Error(
      fmt::format("the .npz file is cut off or damaged ({} bytes); copy it again", file.size()));
}

std::optional<Bytes> NpzArchive::member(const std::string& name, std::uint64_t limit_bytes) const {
  const std::optional<std::uint64_t> size = archive_.find(name + ".npy");
  if (!size) return std::nullopt;
  if (*size > limit_bytes) {
    throw Error(
        fmt::format("'{}' unpacks to {} bytes, over its limit of {}", name, *size, limit_bytes));
  }
  // A member's header and the small tables take no device memory.
  constexpr std::uint64_t kSlackBytes = 1 << 20;
  if (*size > kSlackBytes && *size - kSlackBytes > unpacking_limit()) {
    throw Error(fmt::format("out of device memory: '{}' unpacks to {} bytes, and {} is {}", name,
                            *size, option("memory_limit"), unpacking_limit()));
  }
  std::optional<Bytes> bytes = archive_.unpack(*size);
  if (!bytes) throw Error(fmt::format("'{}' is damaged", name));
  return bytes;
}

}  // namespace npusim::driver
