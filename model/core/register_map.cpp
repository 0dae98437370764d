#include "model/core/register_map.h"

#include <algorithm>
#include <utility>

namespace npusim {

RegisterMap::RegisterMap(Layout layout)
    : layout_(std::move(layout)), by_word_(layout_.block_bytes / 4) {
  for (const RegisterSpec& spec : layout_.table) by_word_.at(spec.offset / 4) = &spec;
}

const RegisterSpec* RegisterMap::find(std::string_view name) const {
  const auto found = std::ranges::find(layout_.table, name, &RegisterSpec::name);
  return found == layout_.table.end() ? nullptr : &*found;
}

}  // namespace npusim
