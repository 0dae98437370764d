#pragma once

#include "model/base/bytes.h"

namespace npusim::driver {

enum class FileKind {
  Unknown,
  Tflite,
  ExecuTorch,
  Zip,
  Npy,
  ExecuTorchBundle,
  ExecuTorchData,
  Tosa
};

// What the first bytes say that a file is.
inline FileKind file_kind(ByteSpan file) {
  if (has_magic(file, 4, "TFL3")) return FileKind::Tflite;
  if (has_magic(file, 4, "ET12")) return FileKind::ExecuTorch;
  if (has_magic(file, 4, "BP08")) return FileKind::ExecuTorchBundle;
  if (has_magic(file, 4, "FT01")) return FileKind::ExecuTorchData;
  if (has_magic(file, 4, "TOSA")) return FileKind::Tosa;
  if (has_magic(file, 0, "PK\x03\x04")) return FileKind::Zip;
  if (has_magic(file, 0, "\x93NUMPY")) return FileKind::Npy;
  return FileKind::Unknown;
}

}  // namespace npusim::driver
