#pragma once

#include <npusim/driver/tflite.h>

#include <optional>
#include <string>

#include "driver/formats/zip_file.h"

namespace npusim::driver {

// NumPy's .npz: a zip archive of .npy files, stored or deflated. Only the members that are asked
// for are unpacked, so pickled ones are never touched. Everything throws Error.
class NpzArchive {
 public:
  // The bytes must outlive the archive.
  explicit NpzArchive(ByteSpan file);

  // The .npy file of that name, without the extension, if there is one.
  std::optional<Bytes> member(const std::string& name, std::uint64_t limit_bytes) const;

 private:
  ZipReader archive_;
};

}  // namespace npusim::driver
