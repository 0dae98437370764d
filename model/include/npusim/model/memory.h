#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace npusim {

class DeviceObserver;

struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool contains(const ByteRange& other) const { return begin <= other.begin && other.end <= end; }
  bool operator==(const ByteRange&) const = default;
};

enum class StorageFormat { Linear, Nhcwb16, Nchwc, FractalZ, FractalNz };

// What a range of device memory holds. Checks, messages and traces read it; results never depend
// on it. Descriptors may overlap: a model's tensors lie inside its arena.
struct StorageDescriptor {
  enum class Role {
    Tensor,
    Constant,  // the device must not write it
    Input,
    Output,   // the stream must write all of it
    Scratch,  // untyped: an arena
  };

  std::string name;
  ByteRange range;
  Role role = Role::Tensor;
  DataType type = DataType::UInt8;
  StorageFormat format = StorageFormat::Linear;
  Shape shape;         // logical
  Shape padded_shape;  // physical dimensions, outermost first
  Shape strides;       // of the physical dimensions, in elements

  bool operator==(const StorageDescriptor&) const = default;
};

using DescriptorId = std::uint64_t;

// A mapped stretch of the device's address space. Unmapped gaps lie between buffers, and only
// map_borrowed() maps address 0, so an overrun or an unbound region is a bus error.
struct Buffer {
  std::string name;
  ByteRange range;
};

// Device memory. The host's accesses are checked (they throw Error) and shown to observers.
class Memory {
 public:
  static constexpr std::uint64_t kDefaultLimitBytes = std::uint64_t{4} << 30;
  static constexpr std::uint8_t kPoisonByte = 0xA5;

  Memory(int address_bits, const std::vector<DeviceObserver*>& observers);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // Maps a buffer and returns its address. Its bytes read as zero and count as unwritten.
  std::uint64_t map(std::string name, std::uint64_t bytes);
  void map_at(std::string name, std::uint64_t address, std::uint64_t bytes);
  // Maps bytes that the caller keeps alive until they are unmapped. They may be at address 0, and
  // at several addresses at once, and do not count against the limit. Observers see changes only
  // through write(), which may be given the bytes in place, and take each address by itself.
  void map_borrowed(std::string name, std::uint64_t address, std::span<std::uint8_t> bytes);
  void unmap(std::uint64_t address);
  void set_limit(std::uint64_t bytes) { limit_bytes_ = bytes; }
  std::uint64_t mapped_bytes() const { return mapped_bytes_; }
  std::vector<Buffer> buffers() const;
  const Buffer* buffer_at(std::uint64_t address) const;  // null if unmapped

  void write(std::uint64_t address, std::span<const std::uint8_t> bytes);
  void read(std::uint64_t address, std::span<std::uint8_t> bytes) const;
  // Fills with kPoisonByte, and makes the bytes count as unwritten.
  void poison(ByteRange range);

  DescriptorId describe(StorageDescriptor descriptor);
  void release(DescriptorId id);
  const std::map<DescriptorId, StorageDescriptor>& descriptors() const { return descriptors_; }
  // The smallest live descriptor that holds the address, or null.
  const StorageDescriptor* descriptor_at(std::uint64_t address) const;

  // The back door for devices and checkers, unseen by observers: the bytes of a range that lies
  // in one buffer, or null.
  std::uint8_t* find(ByteRange range) const;

 private:
  struct Mapping;
  void insert(std::unique_ptr<Mapping> mapping);
  const Mapping* mapping_at(std::uint64_t address) const;
  std::uint8_t* require(ByteRange range, const char* action) const;
  void check_room(const std::string& name, std::uint64_t bytes) const;

  std::uint64_t address_end_;
  std::uint64_t limit_bytes_ = kDefaultLimitBytes;
  std::uint64_t mapped_bytes_ = 0;
  std::vector<std::unique_ptr<Mapping>> mappings_;  // by address
  std::map<DescriptorId, StorageDescriptor> descriptors_;
  DescriptorId next_descriptor_ = 1;
  const std::vector<DeviceObserver*>& observers_;
};

}  // namespace npusim
