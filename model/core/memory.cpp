#include <fmt/format.h>
#include <npusim/model/device.h>
#include <npusim/model/memory.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "model/base/integers.h"

namespace npusim {
namespace {

constexpr std::uint64_t kFirstAddress = 0x10000;
constexpr std::uint64_t kPageBytes = 0x1000;

void check_addresses(const std::string& name, std::uint64_t address, std::uint64_t bytes,
                     ByteRange allowed) {
  if (address < allowed.begin || address >= allowed.end || bytes > allowed.end - address) {
    throw Error(fmt::format("{} ({} bytes at {:#x}) does not fit the addresses {:#x} to {:#x}",
                            name, bytes, address, allowed.begin, allowed.end - 1));
  }
}

}  // namespace

// Pages come from the system on first use, so a large, mostly idle buffer costs little.
struct Memory::Mapping {
  explicit Mapping(Buffer mapped) : buffer(std::move(mapped)) {
    void* pages = mmap(nullptr, host_bytes(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
      throw Error(fmt::format("the host has no memory for the {} bytes of {}", buffer.range.size(),
                              buffer.name));
    }
    bytes = static_cast<std::uint8_t*>(pages);
  }
  Mapping(Buffer mapped, std::uint8_t* borrowed)
      : buffer(std::move(mapped)), bytes(borrowed), owned(false) {}
  ~Mapping() {
    if (owned) munmap(bytes, host_bytes());
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::uint64_t host_bytes() const { return std::max<std::uint64_t>(buffer.range.size(), 1); }
  // An empty buffer still owns its address.
  std::uint64_t end() const { return buffer.range.begin + host_bytes(); }

  Buffer buffer;
  std::uint8_t* bytes = nullptr;
  bool owned = true;
};

Memory::Memory(int address_bits, const std::vector<DeviceObserver*>& observers)
    : address_end_(std::uint64_t{1} << address_bits), observers_(observers) {}

Memory::~Memory() = default;

void Memory::check_room(const std::string& name, std::uint64_t bytes) const {
  if (bytes > limit_bytes_ || mapped_bytes_ > limit_bytes_ - bytes) {
    throw Error(fmt::format("out of device memory: {} needs {} bytes, with {} of {} in use", name,
                            bytes, mapped_bytes_, limit_bytes_));
  }
}

std::uint64_t Memory::map(std::string name, std::uint64_t bytes) {
  check_room(name, bytes);
  std::uint64_t address = kFirstAddress;
  for (const auto& mapping : mappings_) {
    if (address + bytes + kPageBytes <= mapping->buffer.range.begin) break;
    address = std::max(address, round_up(mapping->end(), kPageBytes) + kPageBytes);
  }
  map_at(std::move(name), address, bytes);
  return address;
}

void Memory::map_at(std::string name, std::uint64_t address, std::uint64_t bytes) {
  check_room(name, bytes);
  check_addresses(name, address, bytes, {0, address_end_});
  insert(std::make_unique<Mapping>(Buffer{std::move(name), {address, address + bytes}}));
}

void Memory::map_borrowed(std::string name, std::uint64_t address, std::span<std::uint8_t> bytes) {
  check_addresses(name, address, bytes.size(), {0, address_end_});
  insert(std::make_unique<Mapping>(Buffer{std::move(name), {address, address + bytes.size()}},
                                   bytes.data()));
}

void Memory::insert(std::unique_ptr<Mapping> mapping) {
  const Buffer& buffer = mapping->buffer;
  const auto next = std::ranges::upper_bound(mappings_, buffer.range.begin, {},
                                             [](const auto& other) { return other->end(); });
  if (next != mappings_.end() && (*next)->buffer.range.begin < mapping->end()) {
    throw Error(fmt::format("{} at {:#x} overlaps {}", buffer.name, buffer.range.begin,
                            (*next)->buffer.name));
  }
  if (mapping->owned) mapped_bytes_ += buffer.range.size();
  mappings_.insert(next, std::move(mapping));
  for (DeviceObserver* observer : observers_) observer->on_map(buffer);
}

void Memory::unmap(std::uint64_t address) {
  const auto found = std::ranges::find(
      mappings_, address, [](const auto& mapping) { return mapping->buffer.range.begin; });
  if (found == mappings_.end()) throw Error(fmt::format("no buffer starts at {:#x}", address));
  for (DeviceObserver* observer : observers_) observer->on_unmap((*found)->buffer);
  if ((*found)->owned) mapped_bytes_ -= (*found)->buffer.range.size();
  mappings_.erase(found);
}

std::vector<Buffer> Memory::buffers() const {
  std::vector<Buffer> buffers;
  buffers.reserve(mappings_.size());
  for (const auto& mapping : mappings_) buffers.push_back(mapping->buffer);
  return buffers;
}

const Memory::Mapping* Memory::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {},
                                              [](const auto& mapping) { return mapping->end(); });
  return found != mappings_.end() && (*found)->buffer.range.begin <= address ? found->get()
                                                                             : nullptr;
}

const Buffer* Memory::buffer_at(std::uint64_t address) const {
  const Mapping* mapping = mapping_at(address);
  return mapping != nullptr ? &mapping->buffer : nullptr;
}

std::uint8_t* Memory::find(ByteRange range) const {
  const Mapping* mapping = mapping_at(range.begin);
  if (mapping == nullptr || range.end < range.begin || range.end > mapping->buffer.range.end) {
    return nullptr;
  }
  return mapping->bytes + (range.begin - mapping->buffer.range.begin);
}

std::uint8_t* Memory::require(ByteRange range, const char* action) const {
  if (std::uint8_t* bytes = find(range)) return bytes;
  const Buffer* buffer = buffer_at(range.begin);
  throw Error(fmt::format("cannot {} {} bytes at {:#x}: {}", action, range.size(), range.begin,
                          buffer != nullptr
                              ? fmt::format("{} ends at {:#x}", buffer->name, buffer->range.end)
                              : "no memory is mapped there"));
}

void Memory::write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  if (bytes.empty()) return;
  std::memmove(require({address, address + bytes.size()}, "write"), bytes.data(), bytes.size());
  for (DeviceObserver* observer : observers_) observer->on_host_write(address, bytes);
}

void Memory::read(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  if (bytes.empty()) return;
  std::memcpy(bytes.data(), require({address, address + bytes.size()}, "read"), bytes.size());
  for (DeviceObserver* observer : observers_) observer->on_host_read(address, bytes);
}

void Memory::poison(ByteRange range) {
  if (range.begin == range.end) return;
  std::memset(require(range, "poison"), kPoisonByte, range.size());
  for (DeviceObserver* observer : observers_) observer->on_poison(range);
}

DescriptorId Memory::describe(StorageDescriptor descriptor) {
  if (descriptor.range.begin != descriptor.range.end) require(descriptor.range, "describe");
  const auto added = descriptors_.emplace(next_descriptor_++, std::move(descriptor)).first;
  for (DeviceObserver* observer : observers_) observer->on_describe(added->first, added->second);
  return added->first;
}

void Memory::release(DescriptorId id) {
  const auto found = descriptors_.find(id);
  if (found == descriptors_.end()) throw Error(fmt::format("descriptor {} is not live", id));
  for (DeviceObserver* observer : observers_) observer->on_release(id, found->second);
  descriptors_.erase(found);
}

const StorageDescriptor* Memory::descriptor_at(std::uint64_t address) const {
  const StorageDescriptor* smallest = nullptr;
  for (const auto& [id, descriptor] : descriptors_) {
    if (address < descriptor.range.begin || address >= descriptor.range.end) continue;
    if (smallest == nullptr || descriptor.range.size() < smallest->range.size()) {
      smallest = &descriptor;
    }
  }
  return smallest;
}

}  // namespace npusim
