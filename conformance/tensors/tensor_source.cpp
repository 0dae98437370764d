#include "conformance/tensors/tensor_source.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/npy.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/text.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

namespace fs = std::filesystem;

bool has_tensor_extension(const fs::path& path) {
  const std::string extension = lower_cased(path.extension().string());
  return extension == ".npy" || extension == ".bin";
}

bool holds_tensor_files(const fs::path& folder) {
  std::error_code code;
  for (fs::recursive_directory_iterator at(folder, code), end; !code && at != end;
       at.increment(code)) {
    if (has_tensor_extension(at->path())) return true;
  }
  return false;
}

// Throws Error for an entry that seems meant as a sample, and cannot be taken for one.
bool is_sample_file(const fs::path& path, const driver::ModelTensor& tensor) {
  const auto refuse = [&](std::string_view why) {
    return Error(fmt::format("{}: {}, or leave it out with {}", path.string(), why,
                             option("exclude", path.filename().string())));
  };
  std::error_code code;
  const bool hidden = path.filename().string().starts_with('.');
  if (fs::is_directory(path, code)) {
    if (hidden || !holds_tensor_files(path)) return false;
    throw refuse("a data set's folders are not searched; move its tensors up");
  }
  if (!hidden && !fs::is_regular_file(path, code)) {
    throw refuse("it is a dangling link, or no regular file; mend it");
  }
  if (!hidden && has_tensor_extension(path)) return true;
  const driver::FileKind kind = driver::file_kind(read_start(path, 64));
  if (kind == driver::FileKind::Npy) return true;
  if (hidden) return false;
  if (lower_cased(path.extension().string()) == ".npz") {
    throw refuse("it is a .npz archive; save its array with np.save");
  }
  if (fs::file_size(path, code) == tensor.bytes()) {
    throw refuse("it has the size of a raw sample; give it the extension .bin");
  }
  return false;
}

class SingleTensor : public TensorSource {
 public:
  SingleTensor(Array array, std::string name) : array_(std::move(array)), name_(std::move(name)) {}

  std::int64_t size() const override { return 1; }
  bool is_data_set() const override { return false; }
  Array read(std::int64_t /*sample*/) override { return std::move(array_); }
  std::string name(std::int64_t /*sample*/) const override { return name_; }

 private:
  Array array_;
  std::string name_;
};

class TensorFolder : public TensorSource {
 public:
  TensorFolder(const std::string& path, const driver::ModelTensor& tensor, Exclusions& exclusions,
               Notes& notes)
      : tensor_(tensor) {
    std::error_code code;
    std::vector<std::string> others;
    for (fs::directory_iterator at(path, code), end; !code && at != end; at.increment(code)) {
      const fs::path& entry = at->path();
      if (exclusions.matches(entry, path)) continue;
      if (is_sample_file(entry, tensor)) {
        note_input(entry);
        files_.push_back(entry);
      } else if (!entry.filename().string().starts_with('.')) {
        others.push_back(entry.filename());
      }
    }
    if (code) throw Error(fmt::format("{}: cannot read it: {}", path, code.message()));
    if (files_.empty()) throw Error(fmt::format("{}: the folder has no .npy or .bin file", path));
    std::ranges::sort(files_, natural_less);
    if (others.empty()) return;
    std::ranges::sort(others);
    notes.push_back(fmt::format("{}: passed over what is no tensor: {}", path, short_list(others)));
  }

  std::int64_t size() const override { return std::ssize(files_); }
  Array read(std::int64_t sample) override { return read_tensor_file(files_[sample], tensor_); }
  std::string name(std::int64_t sample) const override { return files_[sample]; }

 private:
  const driver::ModelTensor& tensor_;
  std::vector<std::string> files_;
};

class TensorStack : public TensorSource {
 public:
  TensorStack(std::string path, OpenFile file, driver::NpyHeader header)
      : path_(std::move(path)), file_(std::move(file)), header_(std::move(header)) {
    count_ = header_.shape.front();
    header_.shape.erase(header_.shape.begin());
    elements_ = element_count(header_.shape);
    element_bytes_ = element_bytes(header_.type());
  }

  std::int64_t size() const override { return count_; }
  std::string name(std::int64_t sample) const override {
    return fmt::format("{}[{}]", path_, sample);
  }

  Array read(std::int64_t sample) override {
    driver::Bytes bytes(elements_ * element_bytes_);
    if (header_.fortran_order) {
      gather(sample, bytes);
    } else {
      read_elements(sample * elements_, bytes);
    }
    return driver::decode_npy_data(header_, bytes);
  }

 private:
  void read_elements(std::int64_t first, std::span<std::uint8_t> bytes) {
    auto offset = static_cast<off_t>(header_.data_offset + first * element_bytes_);
    while (!bytes.empty()) {
      const ssize_t count = pread(fileno(file_.get()), bytes.data(), bytes.size(), offset);
      if (count <= 0) throw Error(fmt::format("{}: the file changed while it was read", path_));
      offset += count;
      bytes = bytes.subspan(count);
    }
  }

  // In Fortran order the samples interleave element by element, so a batch is read at a time.
  void gather(std::int64_t sample, driver::Bytes& bytes) {
    constexpr std::int64_t kBatchBytes = 16 << 20;
    if (sample < batch_first_ || sample >= batch_first_ + batch_size_) {
      batch_first_ = sample;
      batch_size_ = std::clamp<std::int64_t>(kBatchBytes / std::ssize(bytes), 1, count_ - sample);
      const std::int64_t row = batch_size_ * element_bytes_;
      batch_.resize(elements_ * row);
      for (std::int64_t i = 0; i < elements_; ++i) {
        read_elements(i * count_ + sample, std::span(batch_).subspan(i * row, row));
      }
    }
    for (std::int64_t i = 0; i < elements_; ++i) {
      std::copy_n(&batch_[(i * batch_size_ + sample - batch_first_) * element_bytes_],
                  element_bytes_, &bytes[i * element_bytes_]);
    }
  }

  std::string path_;
  OpenFile file_;
  driver::NpyHeader header_;  // of one sample
  std::int64_t count_ = 0;
  std::int64_t elements_ = 0;
  std::int64_t element_bytes_ = 0;
  driver::Bytes batch_;
  std::int64_t batch_first_ = 0;
  std::int64_t batch_size_ = 0;
};

// Null unless the file is a .npy with a leading axis of samples. Samples of the right size and the
// wrong shape count too, so that the error is about one of them.
std::unique_ptr<TensorSource> open_tensor_stack(const std::string& path,
                                                const std::string& readable,
                                                const driver::ModelTensor& tensor) {
  std::error_code code;
  OpenFile file(std::fopen(readable.c_str(), "rb"));
  if (!file) return nullptr;
  driver::Bytes start(driver::kMaxNpyHeaderBytes + 16);
  start.resize(std::fread(start.data(), 1, start.size(), file.get()));
  if (driver::file_kind(start) != driver::FileKind::Npy) return nullptr;
  driver::NpyHeader header = driver::parse_npy_header(start);
  header.check_data_size(fs::file_size(readable, code) - header.data_offset);
  const std::int64_t wanted = element_count(tensor.shape);
  const std::int64_t given = element_count(header.shape);
  if (given <= wanted || given / header.shape.front() != wanted) return nullptr;
  return std::make_unique<TensorStack>(path, std::move(file), std::move(header));
}

}  // namespace

std::unique_ptr<TensorSource> TensorSource::open(const std::string& path,
                                                 const driver::ModelTensor& tensor,
                                                 Exclusions& exclusions, Notes& notes) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    return std::make_unique<TensorFolder>(path, tensor, exclusions, notes);
  }
  // It may be FILE:NAME, an array in C source.
  if (!fs::exists(path, ignored)) return of(read_tensor_file(path, tensor), path);
  const FileLedger ledger;
  const std::string readable = seekable_tensor_file(path, tensor);
  auto stack = with_context(path, [&] { return open_tensor_stack(path, readable, tensor); });
  return stack ? std::move(stack) : of(read_tensor_file(path, tensor), path);
}

std::unique_ptr<TensorSource> TensorSource::of(Array array, std::string name) {
  return std::make_unique<SingleTensor>(std::move(array), std::move(name));
}

bool natural_less(std::string_view a, std::string_view b) {
  const auto padded = [](std::string_view name) {
    std::string key;
    while (!name.empty()) {
      const std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
      key += digits.empty() ? std::string(1, name[0]) : fmt::format("{:0>20}", digits);
      name.remove_prefix(std::max<std::size_t>(digits.size(), 1));
    }
    return key;
  };
  return std::pair(padded(a), a) < std::pair(padded(b), b);
}

}  // namespace npusim::conformance
