#include "driver/codegen/constant_pool.h"

#include <algorithm>
#include <string_view>

#include "model/base/integers.h"

namespace npusim::driver {

std::uint64_t ConstantPool::add(std::span<const std::uint8_t> constant) {
  const std::string_view text(reinterpret_cast<const char*>(constant.data()), constant.size());
  const auto [entry, is_new] = offsets_.try_emplace(std::hash<std::string_view>()(text), 0);
  std::uint64_t& offset = entry->second;
  if (!is_new && offset + constant.size() <= bytes_.size() &&
      std::ranges::equal(constant, std::span(bytes_).subspan(offset, constant.size()))) {
    return offset;
  }
  offset = bytes_.size();
  bytes_.insert(bytes_.end(), constant.begin(), constant.end());
  bytes_.resize(round_up(bytes_.size(), 16));
  return offset;
}

}  // namespace npusim::driver
