// Finds what is legal to issue and still wrong: races, unwritten bytes, stray accesses.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npusim {

enum class FindingKind {
  MissingWait,
  BlockDependency,
  OverlappingOperands,  // an output lands on its own command's input
  TableNotLoaded,
  TableDestroyed,
  ShramOverlap,
  UninitializedRead,
  UnwrittenOutput,
  OverlappingWrite,  // one command writes a byte twice
  OutOfBounds,
  UseAfterFree,
  ConstantWrite,
  TypeMismatch,
  AccumulatorOverflow,
  ShiftOutOfRange,
  UndefinedOperation,  // the registers can state it, and the hardware does not accept it
};
std::string_view to_string(FindingKind kind);  // "missing-wait"

struct Finding {
  FindingKind kind = FindingKind::MissingWait;
  int stream = 0;                             // how many streams the sanitizer saw before this one
  std::uint32_t offset = 0;                   // of the command, in bytes into its stream
  std::optional<std::uint32_t> other_offset;  // of the command that it conflicts with
  ByteRange bytes;                            // the first run of bytes concerned
  bool shram = false;                         // those are SHRAM bytes, not device addresses
  std::string tensor;                         // their descriptor, or else their buffer
  std::string problem;
  std::string fix;

  // The kind, the problem, the bytes, the tensor and the fix, on one line.
  std::string message() const;
  bool operator==(const Finding&) const = default;
};

// Watches a device for as long as it lives, and must not outlive it. It works from program order,
// so both modes give the same findings. Create it before memory is mapped: older buffers count as
// written.
class Sanitizer {
 public:
  static constexpr std::size_t kMaxFindings = 1000;

  explicit Sanitizer(Device& device);
  ~Sanitizer();
  Sanitizer(const Sanitizer&) = delete;
  Sanitizer& operator=(const Sanitizer&) = delete;

  // By stream and offset. A finding that a later run of the same stream repeats is kept once.
  const std::vector<Finding>& findings() const;
  // Returns the findings and forgets them.
  std::vector<Finding> take_findings();
  // How many findings came after the first kMaxFindings.
  std::uint64_t dropped() const;

 private:
  class Checker;
  std::unique_ptr<Checker> checker_;
};

}  // namespace npusim
