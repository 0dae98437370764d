#include "traces/event.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

namespace npusim::traces {
namespace {

template <typename Enum, std::size_t N>
using NameTable = std::array<std::pair<Enum, std::string_view>, N>;

constexpr NameTable<FaultKind, 8> kFaultNames = {{{FaultKind::BadCommand, "bad-command"},
                                                  {FaultKind::BusError, "bus-error"},
                                                  {FaultKind::BadWeights, "bad-weights"},
                                                  {FaultKind::MissingStop, "missing-stop"},
                                                  {FaultKind::CycleLimit, "cycle-limit"},
                                                  {FaultKind::Interrupted, "interrupted"},
                                                  {FaultKind::RtlMismatch, "rtl-mismatch"},
                                                  {FaultKind::BadBranch, "bad-branch"}}};

constexpr NameTable<StorageDescriptor::Role, 5> kRoleNames = {
    {{StorageDescriptor::Role::Tensor, "tensor"},
     {StorageDescriptor::Role::Constant, "constant"},
     {StorageDescriptor::Role::Input, "input"},
     {StorageDescriptor::Role::Output, "output"},
     {StorageDescriptor::Role::Scratch, "scratch"}}};

constexpr NameTable<StorageFormat, 5> kFormatNames = {{{StorageFormat::Linear, "linear"},
                                                       {StorageFormat::Nhcwb16, "nhcwb16"},
                                                       {StorageFormat::Nchwc, "nchwc"},
                                                       {StorageFormat::FractalZ, "fractal-z"},
                                                       {StorageFormat::FractalNz, "fractal-nz"}}};

template <typename Enum, std::size_t N>
std::string_view name_in(const NameTable<Enum, N>& table, Enum value) {
  for (const auto& [candidate, name] : table) {
    if (candidate == value) return name;
  }
  throw Error(fmt::format("the trace format has no name for value {}", static_cast<int>(value)));
}

template <typename Enum, std::size_t N>
Enum value_in(const NameTable<Enum, N>& table, std::string_view wanted, std::string_view what) {
  std::vector<std::string_view> names;
  for (const auto& [value, name] : table) {
    if (name == wanted) return value;
    names.push_back(name);
  }
  throw Error(fmt::format("unknown {} {:?}; use one of {}", what, wanted.substr(0, 40),
                          fmt::join(names, ", ")));
}

void validate_range(std::uint64_t address, std::uint64_t bytes) {
  constexpr std::uint64_t kAddressEnd = std::uint64_t{1} << 40;
  if (address > kAddressEnd || bytes > kAddressEnd - address) {
    throw Error(
        fmt::format("{} bytes at {:#x} lie outside any NPU's address space", bytes, address));
  }
}

void validate_name(const std::string& name) {
  if (name.size() > kMaxNameBytes) {
    throw Error(fmt::format("a name has {} bytes; the limit is {}", name.size(), kMaxNameBytes));
  }
}

void validate_descriptor(const StorageDescriptor& descriptor) {
  validate_name(descriptor.name);
  validate_range(descriptor.range.begin, descriptor.range.size());
  // A blocked format splits dimensions.
  for (const Shape* shape : {&descriptor.shape, &descriptor.padded_shape, &descriptor.strides}) {
    if (shape->size() > 2 * kMaxRank) throw Error("a descriptor has too many dimensions");
  }
  element_count(descriptor.shape);
}

}  // namespace

std::string_view name_of(FaultKind kind) { return name_in(kFaultNames, kind); }
std::string_view name_of(StorageDescriptor::Role role) { return name_in(kRoleNames, role); }
std::string_view name_of(StorageFormat format) { return name_in(kFormatNames, format); }

void parse_name(std::string_view name, FaultKind& kind) {
  kind = value_in(kFaultNames, name, "fault");
}
void parse_name(std::string_view name, StorageDescriptor::Role& role) {
  role = value_in(kRoleNames, name, "role");
}
void parse_name(std::string_view name, StorageFormat& format) {
  format = value_in(kFormatNames, name, "format");
}

void validate(const Event& event) {
  if (const auto* map = std::get_if<MapEvent>(&event)) {
    validate_range(map->address, map->bytes);
    validate_name(map->name);
  } else if (const auto* load = std::get_if<LoadEvent>(&event)) {
    validate_range(load->address, load->bytes.size());
  } else if (const auto* compare = std::get_if<CompareEvent>(&event)) {
    validate_range(compare->address, compare->bytes.size());
  } else if (const auto* poison = std::get_if<PoisonEvent>(&event)) {
    validate_range(poison->address, poison->bytes);
  } else if (const auto* describe = std::get_if<DescribeEvent>(&event)) {
    validate_descriptor(describe->descriptor);
  } else if (const auto* result = std::get_if<ResultEvent>(&event)) {
    const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || c == '-'; };
    if (result->kind.empty() || result->kind.size() > 32 ||
        !std::ranges::all_of(result->kind, letter)) {
      throw Error("a result needs the name of an operation, such as conv");
    }
  }
}

void require_known_version(std::uint64_t version) {
  if (version == kFormatVersion) return;
  throw Error(fmt::format("the trace has format version {}, and this npusim reads version {}{}",
                          version, kFormatVersion,
                          version > kFormatVersion ? "; use a newer npusim" : ""));
}

}  // namespace npusim::traces
