#include "driver/formats/npz.h"

#include <zip.h>

#include <algorithm>

namespace npusim::driver {

NpzArchive::NpzArchive(ByteSpan file) : archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw Error(
      fmt::format("the .npz file is cut off or damaged ({} bytes); copy it again", file.size()));
}

std::optional<Bytes> NpzArchive::member(const std::string& name, std::uint64_t limit_bytes) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), (name + ".npy").c_str(), 0, &status) != 0) return std::nullopt;
  if (status.size > limit_bytes) {
    throw Error(fmt::format("'{}' unpacks to {} bytes, over its limit of {}", name, status.size,
                            limit_bytes));
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
  if (!file) throw Error(fmt::format("cannot unpack '{}': {}", name, zip_strerror(archive_.get())));

  // The stated size may be false, so memory grows only with what really unpacks. Reading past the
  // end makes libzip check the CRC.
  Bytes bytes;
  std::size_t used = 0;
  zip_int64_t count = 0;
  do {
    used += count;
    bytes.resize(std::min<std::uint64_t>(4 * used + (1 << 20), status.size + 1));
    count = used < bytes.size() ? zip_fread(file.get(), &bytes[used], bytes.size() - used) : 0;
  } while (count > 0);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  count = 0;  // no mutation would get past the CRC
#endif
  if (count < 0 || used != status.size) throw Error(fmt::format("'{}' is damaged", name));
  bytes.resize(used);
  return bytes;
}

}  // namespace npusim::driver
