#include "driver/formats/zip_file.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "model/base/files.h"

namespace npusim::driver {
namespace {

// With these, minizip takes an open FILE in the place of a path, and closes it.
zlib_filefunc64_def open_file_functions() {
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](voidpf /*opaque*/, const void* file, int /*mode*/) {
    return const_cast<void*>(file);
  };
  return functions;
}

void require_zip_step(bool succeeded) {
  if (!succeeded) throw Error("cannot build the zip archive");
}

}  // namespace

ZipReader::ZipReader(ByteSpan file) {
  zlib_filefunc64_def functions = open_file_functions();
  archive_ =
      unzOpen2_64(fmemopen(const_cast<std::uint8_t*>(file.data()), file.size(), "rb"), &functions);
}

ZipReader::~ZipReader() { unzClose(archive_); }

std::optional<std::uint64_t> ZipReader::find(const std::string& name) const {
  constexpr int kCaseSensitive = 1;
  unz_file_info64 member;
  // A search that fails at a damaged entry would leave minizip without a current one.
  unzGoToFirstFile(archive_);
  if (unzLocateFile(archive_, name.c_str(), kCaseSensitive) != UNZ_OK ||
      unzGetCurrentFileInfo64(archive_, &member, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK) {
    return std::nullopt;
  }
  return member.uncompressed_size;
}

std::optional<std::vector<std::uint8_t>> ZipReader::unpack(std::uint64_t stated_bytes) const {
  constexpr std::uint64_t kPieceBytes = 1 << 20;
  if (unzOpenCurrentFile(archive_) != UNZ_OK) return std::nullopt;
  // The stated size may be false, so memory grows only with what really unpacks.
  std::vector<std::uint8_t> bytes;
  bool whole = true;
  while (whole && bytes.size() < stated_bytes) {
    const auto piece = static_cast<int>(std::min(kPieceBytes, stated_bytes - bytes.size()));
    bytes.resize(bytes.size() + piece);
    whole = unzReadCurrentFile(archive_, &bytes[bytes.size() - piece], piece) == piece;
  }
  [[maybe_unused]] const bool crc_matches = unzCloseCurrentFile(archive_) == UNZ_OK;
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION  // no mutation would get past the CRC
  whole = whole && crc_matches;
#endif
  if (!whole) return std::nullopt;
  return bytes;
}

std::vector<std::uint8_t> to_zip(const std::map<std::string, std::vector<std::uint8_t>>& members) {
  constexpr int kStored = 0;
  const OpenFile file(fdopen(memfd_create("zip", MFD_CLOEXEC), "w+b"));
  require_zip_step(file != nullptr);
  zlib_filefunc64_def functions = open_file_functions();
  functions.zclose_file = [](voidpf /*opaque*/, voidpf /*file*/) { return 0; };
  zipFile archive = zipOpen2_64(file.get(), APPEND_STATUS_CREATE, nullptr, &functions);
  require_zip_step(archive != nullptr);
  zip_fileinfo first_day_of_1980 = {};
  first_day_of_1980.dosDate = (1 << 5 | 1) << 16;
  bool written = true;
  for (const auto& [name, bytes] : members) {
    written = written && bytes.size() < UINT32_MAX &&
              zipOpenNewFileInZip(archive, name.c_str(), &first_day_of_1980, nullptr, 0, nullptr, 0,
                                  nullptr, kStored, 0) == ZIP_OK &&
              zipWriteInFileInZip(archive, bytes.data(), bytes.size()) == ZIP_OK &&
              zipCloseFileInZip(archive) == ZIP_OK;
  }
  require_zip_step(zipClose(archive, nullptr) == ZIP_OK && written);
  std::vector<std::uint8_t> bytes(std::ftell(file.get()));
  require_zip_step(std::fseek(file.get(), 0, SEEK_SET) == 0 &&
                   std::fread(bytes.data(), 1, bytes.size(), file.get()) == bytes.size());
  return bytes;
}

}  // namespace npusim::driver
