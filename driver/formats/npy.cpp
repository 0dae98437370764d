#include "driver/formats/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <charconv>

#include "driver/formats/file_kind.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

// NumPy's code for a type, without the byte order: "i2".
std::string npy_type_code(DataType type) {
  const char kind = type == DataType::Bool ? 'b'
                    : is_float(type)       ? 'f'
                    : is_signed(type)      ? 'i'
                                           : 'u';
  return fmt::format("{}{}", kind, element_bytes(type));
}

// Reads the Python dictionary that describes the array.
class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw Error("it holds a structured array; save a plain one");
        header.descriptor = quoted();
        seen |= 1;
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
        seen |= 2;
      } else if (key == "shape") {
        header.shape = shape();
        seen |= 4;
      } else {
        throw Error(fmt::format("the .npy header has the unknown key '{:.40}'", key));
      }
      accept(",");
    }
    if (seen != 7) throw Error("the .npy header lacks the type, order or shape");
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw Error(fmt::format("the .npy header is damaged: expected {}", token));
  }

  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  Shape shape() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      if (sizes.size() == kMaxRank) {
        throw Error(fmt::format("its rank is over the limit of {}", kMaxRank));
      }
      std::int64_t size = 0;
      const auto result = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (result.ec != std::errc()) throw Error("the .npy header is damaged: expected a size");
      rest_.remove_prefix(result.ptr - rest_.data());
      sizes.push_back(size);
      accept("L");  // Python 2's long
      accept(",");
    }
    element_count(sizes);
    return sizes;
  }

  std::string_view rest_;
};

void copy_from_fortran_order(ByteSpan source, Array& array) {
  const std::size_t size = element_bytes(array.type);
  Shape strides(array.shape.size(), static_cast<std::int64_t>(size));
  for (std::size_t axis = 1; axis < strides.size(); ++axis) {
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  }
  Shape index(array.shape.size(), 0);
  std::int64_t from = 0;
  for (std::size_t to = 0; to < array.bytes.size(); to += size) {
    std::copy_n(&source[from], size, &array.bytes[to]);
    for (std::size_t axis = index.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      from -= strides[axis] * index[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

DataType NpyHeader::type() const {
  std::string_view code = descriptor;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (int i = 0; i <= static_cast<int>(DataType::Bool); ++i) {
    if (code == npy_type_code(static_cast<DataType>(i))) return static_cast<DataType>(i);
  }
  if (code.starts_with('O')) throw Error("it holds pickled objects; save a plain numeric array");
  const std::string_view name = code == "f2" ? "float16" : code == "u8" ? "uint64" : code;
  throw Error(fmt::format("its dtype {:.40} is not supported; convert it with astype()", name));
}

void NpyHeader::check_data_size(std::uint64_t bytes) const {
  const std::uint64_t needed = element_count(shape) * element_bytes(type());
  if (bytes == needed) return;
  throw Error(fmt::format("the .npy file {}: {} {} needs {} bytes of data, and it has {}",
                          bytes < needed ? "is cut off" : "is too long", to_string(type()),
                          shape_string(shape), needed, bytes));
}

NpyHeader parse_npy_header(ByteSpan file) {
  if (file_kind(file) != FileKind::Npy) throw Error("not a .npy file");
  ByteReader reader(file, "the .npy header");
  reader.take(6);
  const int version = reader.read<std::uint8_t>();
  reader.take(1);
  if (version < 1 || version > 3) {
    throw Error(fmt::format(".npy version {} is not supported; versions 1 to 3 are", version));
  }
  const std::size_t length =
      version == 1 ? reader.read<std::uint16_t>() : reader.read<std::uint32_t>();
  if (length > kMaxNpyHeaderBytes) throw Error("the .npy header is too long");
  NpyHeader header = NpyHeaderParser(as_text(reader.take(length))).parse();
  header.data_offset = file.size() - reader.remaining();
  return header;
}

Array decode_npy_data(const NpyHeader& header, ByteSpan data) {
  header.check_data_size(data.size());
  Array array{header.type(), header.shape, {data.begin(), data.end()}};
  if (header.fortran_order && !data.empty()) copy_from_fortran_order(data, array);
  const int size = element_bytes(array.type);
  if (header.descriptor.starts_with('>')) {
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += size) {
      std::reverse(at, at + size);
    }
  }
  return array;
}

std::string npy_header_bytes(DataType type, const Shape& shape) {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 element_bytes(type) == 1 ? '|' : '<', npy_type_code(type),
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr std::size_t kPreambleBytes = 10;
  text.append(63 - (kPreambleBytes + text.size()) % 64, ' ');
  text += '\n';
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

Array parse_npy(std::span<const std::uint8_t> file) {
  const NpyHeader header = parse_npy_header(file);
  return decode_npy_data(header, file.subspan(header.data_offset));
}

std::vector<std::uint8_t> to_npy(const Array& array) {
  const std::string header = npy_header_bytes(array.type, array.shape);
  std::vector<std::uint8_t> file(header.size() + array.bytes.size());
  std::ranges::copy(array.bytes, std::ranges::copy(header, file.begin()).out);
  return file;
}

Array read_npy(const std::string& path) {
  const std::vector<std::uint8_t> file = read_file(path);
  return with_context(path, [&] { return parse_npy(file); });
}

void write_npy(const std::string& path, const Array& array) { write_file(path, to_npy(array)); }

}  // namespace npusim::driver
