// What a trace is made of, in either form.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/error.h>
#include <npusim/model/memory.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace npusim::traces {

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::uint64_t kMaxTraceBytes = std::uint64_t{2} << 30;
// Longer images are split, so that no event has to be large.
inline constexpr std::size_t kMaxImageBytes = 1 << 20;
inline constexpr std::size_t kMaxNameBytes = 4096;

struct MapEvent {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string name;
  bool operator==(const MapEvent&) const = default;
};

struct UnmapEvent {
  std::uint64_t address = 0;
  bool operator==(const UnmapEvent&) const = default;
};

struct LoadEvent {
  std::uint64_t address = 0;
  std::vector<std::uint8_t> bytes;
  bool operator==(const LoadEvent&) const = default;
};

struct CompareEvent {
  std::uint64_t address = 0;
  std::vector<std::uint8_t> bytes;
  bool operator==(const CompareEvent&) const = default;
};

struct PoisonEvent {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  bool operator==(const PoisonEvent&) const = default;
};

struct DescribeEvent {
  std::uint64_t id = 0;
  StorageDescriptor descriptor;
  bool operator==(const DescribeEvent&) const = default;
};

struct ReleaseEvent {
  std::uint64_t id = 0;
  bool operator==(const ReleaseEvent&) const = default;
};

struct WriteEvent {
  std::uint32_t offset = 0;
  std::uint32_t value = 0;
  bool operator==(const WriteEvent&) const = default;
};

// A register read whose masked bits must come to equal those of the value.
struct PollEvent {
  std::uint32_t offset = 0;
  std::uint32_t value = 0;
  std::uint32_t mask = 0;
  bool operator==(const PollEvent&) const = default;
};

struct WaitEvent {
  bool raised = true;
  bool operator==(const WaitEvent&) const = default;
};

// The next two precede the wait during which they happen, so that a replay can stop at once.

struct ResultEvent {
  std::uint32_t offset = 0;
  std::string kind;
  std::uint64_t hash = 0;
  std::optional<std::uint64_t> start;  // cycles
  std::optional<std::uint64_t> end;
  bool operator==(const ResultEvent&) const = default;
};

struct StreamEndEvent {
  std::optional<FaultKind> fault;
  std::uint32_t offset = 0;  // of the fault
  std::optional<std::uint64_t> cycles;
  bool operator==(const StreamEndEvent&) const = default;
};

// The binary form stores the index of the alternative, so new ones go at the end.
using Event =
    std::variant<MapEvent, UnmapEvent, LoadEvent, CompareEvent, PoisonEvent, DescribeEvent,
                 ReleaseEvent, WriteEvent, PollEvent, WaitEvent, ResultEvent, StreamEndEvent>;

// Both forms store enumerations by name. The parsers throw Error.
std::string_view name_of(FaultKind kind);
std::string_view name_of(StorageDescriptor::Role role);
std::string_view name_of(StorageFormat format);
inline std::string_view name_of(DataType type) { return to_string(type); }
void parse_name(std::string_view name, FaultKind& kind);
void parse_name(std::string_view name, StorageDescriptor::Role& role);
void parse_name(std::string_view name, StorageFormat& format);
inline void parse_name(std::string_view name, DataType& type) { type = data_type_from_name(name); }

// Throws Error for what no recorder writes, and what later code would have to guard against.
void validate(const Event& event);
// Throws Error for a version that this build cannot read.
void require_known_version(std::uint64_t version);

class EventReader {
 public:
  virtual ~EventReader() = default;
  virtual const NpuConfig& config() const = 0;
  // Empty at the end. Throws Error with the place of the damage.
  virtual std::optional<Event> next() = 0;
  // Where the last event stands: "line 12", "event 3".
  virtual std::string place() const = 0;
};

class EventWriter {
 public:
  virtual ~EventWriter() = default;
  virtual void write(const Event& event) = 0;
  // Puts the file in place. Without it, nothing is left behind.
  virtual void finish() = 0;
};

}  // namespace npusim::traces
