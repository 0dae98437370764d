// Reading and writing the SET registers: what the families' decoders and encoders have in common.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "model/core/command_set.h"

namespace npusim::isa {

// The registers that describe one feature map, which have the same codes in every family.
struct MapCodes {
  std::string_view name;
  std::uint16_t precision;
  std::uint16_t zero_point;
  std::uint16_t width0;  // HEIGHT0_M1 and HEIGHT1_M1 follow
  std::uint16_t region;
  std::uint16_t base0;  // the other three bases follow, then the strides of x, y and c
  Field size;           // of the precision register
};
inline constexpr MapCodes kIfmCodes = {"IFM", 0x105, 0x109, 0x10A, 0x10F, 0x4000, {"size", 2, 2}};
inline constexpr MapCodes kIfm2Codes = {"IFM2", 0x185, 0x189, 0x18A, 0x18F, 0x4080, {"size", 2, 2}};
inline constexpr MapCodes kOfmCodes = {"OFM", 0x114, 0x118, 0x11A, 0x11F, 0x4010, {"size", 1, 2}};

namespace field {
inline constexpr Field kAbsent{"", 0, 0};
inline constexpr Field kParameter{"value"};
inline constexpr Field kPayload{"value", 0, 32};
inline constexpr Field kAddress{"value", 0, 40};
inline constexpr Field kRegion{"region", 0, 3};
inline constexpr Field kUpscale{"mode", 0, 2, "none,nearest,zeros"};
inline constexpr Field kSigned{"signed", 0, 1};
inline constexpr Field kLayout{"layout", 6, 2, "nhwc,nhcwb16"};
inline constexpr Field kGlobalScale{"global_scale", 8, 1};
inline constexpr Field kShift{"shift", 32, 6};
inline constexpr Field kDmaShram{"shram", 8, 1};
inline constexpr Field kDmaDimensions{"dimensions", 9, 2, "d1,d2,d3"};

inline constexpr Field kStrideXLow{"x_lsb", 0, 1};
inline constexpr Field kStrideYLow{"y_lsb", 1, 1};
inline constexpr Field kWeightOrder{"order", 2, 1, "depth_first,part_kernel"};
inline constexpr Field kDilationX{"dilate_x", 3, 1};
inline constexpr Field kDilationY{"dilate_y", 4, 1};
inline constexpr Field kSmallSubKernel{"split_4x4", 5, 1};
inline constexpr Field kStrideXHigh{"x_msb", 6, 1};
inline constexpr Field kStrideYHigh{"y_msb", 9, 1};

inline constexpr Field kBroadcastRows{"rows", 0, 1};
inline constexpr Field kBroadcastColumns{"columns", 1, 1};
inline constexpr Field kBroadcastChannels{"channels", 2, 1};

// The field lists that commands share.
inline constexpr std::array<Field, 0> kNone{};
inline constexpr std::array kNumber{kParameter};
inline constexpr std::array kWord{kPayload};
inline constexpr std::array kWide{kAddress};
inline constexpr std::array kRegionIndex{kRegion};
inline constexpr std::array kUpscaleMode{kUpscale};
inline constexpr std::array kKernelStride{kStrideXLow,  kStrideXHigh, kStrideYLow, kStrideYHigh,
                                          kWeightOrder, kDilationX,   kDilationY,  kSmallSubKernel};
}  // namespace field

// Errors are DeviceFaults without an offset or a command.
class RegisterReader {
 protected:
  RegisterReader(const NpuConfig& config, const CommandSet& commands, const StreamSetup& setup,
                 const SetRegisters& registers, const Field& custom_dma = field::kAbsent)
      : config_(config),
        commands_(commands),
        setup_(setup),
        registers_(registers),
        custom_dma_(custom_dma) {}

  int number(std::uint16_t code, const Field& field = field::kParameter) const {
    return static_cast<int>(field.get(registers_[code]));
  }
  int count(std::uint16_t code, const Field& field = field::kParameter) const {
    return number(code, field) + 1;
  }
  // The 16 bits have a sign only if their type has.
  int typed(std::uint16_t code, DataType type) const {
    return is_signed(type) ? static_cast<std::int16_t>(number(code)) : number(code);
  }
  // An NPU with 32 address bits ignores the parameter, where Vela leaves ones.
  std::uint64_t address(std::uint16_t code) const {
    return registers_[code] & ((std::uint64_t{1} << config_.address_bits) - 1);
  }
  std::int64_t stride(std::uint16_t code) const {
    const int unused = 64 - config_.address_bits;
    return static_cast<std::int64_t>(registers_[code] << unused) >> unused;
  }
  Region region(std::uint16_t code) const {
    const int index = number(code, field::kRegion);
    return {index, setup_.region_bases[index], number(code, custom_dma_) != 0};
  }
  template <typename Enum>
  Enum choice(std::uint16_t code, const Field& field, Enum last) const {
    const int value = number(code, field);
    if (value > static_cast<int>(last)) reserved(code, field);
    return static_cast<Enum>(value);
  }
  [[noreturn]] void reserved(std::uint16_t code, const Field& field) const;

  // The type and the zero point. `types` go by twice the size field plus the sign bit.
  void precision(const MapCodes& codes, std::span<const DataType> types, FeatureMap& map) const;
  // The layout, region, tiles and strides.
  void placement(const MapCodes& codes, FeatureMap& map) const;
  Shape3 ofm_shape() const;
  // The shape of an operand with this broadcast register.
  Shape3 broadcast_shape(std::uint16_t code, const Shape3& ofm) const;
  // The window, the weight order and the sub-kernel's extent.
  void window(KernelOperation& op) const;

  const NpuConfig& config_;
  const CommandSet& commands_;
  const StreamSetup& setup_;
  const SetRegisters& registers_;

 private:
  const Field& custom_dma_;  // of a region register
};

// Collects the register values of one command. Throws Error if a value does not fit its register.
class RegisterWriter {
 public:
  std::vector<CodedValue> take_values() { return std::move(values_); }

 protected:
  RegisterWriter(const NpuConfig& config, const CommandSet& commands,
                 const Field& custom_dma = field::kAbsent)
      : config_(config), commands_(commands), custom_dma_(custom_dma) {}

  static std::int64_t fitting(std::string_view what, std::int64_t value, std::int64_t low,
                              std::int64_t high);
  template <typename Enum>
  static std::uint64_t put_choice(const Field& field, Enum value) {
    return field.put(static_cast<std::uint64_t>(value));
  }
  // The kind's index among those of its action.
  std::uint64_t mode_of(OpKind kind, std::span<const OpKind> kinds) const;
  [[noreturn]] void refuse(std::string_view what) const;  // "NPU has no WHAT"

  void set(std::uint16_t code, std::uint64_t value) { values_.push_back({code, value}); }
  void set_number(std::uint16_t code, std::int64_t value);
  void set_region(std::uint16_t code, const Region& region);
  void set_count(std::uint16_t code, int count);
  void set_address(std::uint16_t code, std::uint64_t value);
  void set_stride(std::uint16_t code, std::int64_t value);
  // 16 bits, whose sign is that of the type.
  void set_typed(std::uint16_t code, int value, DataType type);

  // With the zero point. `more` holds the register's other fields.
  void set_precision(const MapCodes& codes, std::span<const DataType> types, const FeatureMap& map,
                     std::uint64_t more);
  void set_placement(const MapCodes& codes, const FeatureMap& map);
  void set_ofm_shape(const Shape3& shape);
  void set_block(const Shape3& block);
  void set_clamp(const KernelOperation& op);
  void set_window(const KernelOperation& op);
  static std::uint64_t broadcast_bits(std::string_view name, const Shape3& operand,
                                      const Shape3& ofm);

  const NpuConfig& config_;

 private:
  std::string_view name_of(std::uint16_t code) const;
  std::int64_t address_end() const { return std::int64_t{1} << config_.address_bits; }

  const CommandSet& commands_;
  const Field& custom_dma_;  // of a region register
  std::vector<CodedValue> values_;
};

}  // namespace npusim::isa
