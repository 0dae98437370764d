#include "model/sanitizer/arena_tenants.h"

#include <algorithm>

namespace npusim {

bool lies_in_arena(const Memory& memory, ByteRange range) {
  return std::ranges::any_of(memory.descriptors(), [&](const auto& entry) {
    return entry.second.role == StorageDescriptor::Role::Scratch &&
           entry.second.range.contains(range);
  });
}

void ArenaTenants::start_stream() {
  tenants_.clear();
  last_writers_ = {};
  for (const auto& [id, descriptor] : memory_.descriptors()) {
    const bool is_output = descriptor.role == StorageDescriptor::Role::Output;
    if (!is_output && descriptor.role != StorageDescriptor::Role::Input) continue;
    if (!lies_in_arena(memory_, descriptor.range)) continue;
    tenants_.push_back({id, descriptor.name, descriptor.range, is_output, !is_output});
  }
}

void ArenaTenants::run(const Footprint& footprint) {
  for (const Operand& operand : footprint.operands) {
    if (!operand.written() || operand.shram) continue;
    for (Tenant& tenant : tenants_) {
      if (!(tenant.is_output || tenant.live) || !operand.bytes.overlap(tenant.range)) continue;
      tenant.live = false;
      if (tenant.is_output) last_writers_.assign(operand.bytes.bounds(), footprint.offset);
    }
  }
}

bool ArenaTenants::is_live(DescriptorId id) const {
  const auto tenant = std::ranges::find(tenants_, id, &Tenant::id);
  return tenant == tenants_.end() || tenant->live;
}

const std::string* ArenaTenants::output_concerned(const Finding& finding) const {
  const std::uint32_t* writer = last_writers_.find(finding.bytes.begin);
  if (writer == nullptr || (*writer != finding.offset && *writer != finding.other_offset)) {
    return nullptr;
  }
  const auto output = std::ranges::find_if(tenants_, [&](const Tenant& tenant) {
    return tenant.is_output && tenant.range.contains(finding.bytes);
  });
  return output == tenants_.end() ? nullptr : &output->name;
}

}  // namespace npusim
