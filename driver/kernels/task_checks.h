#pragma once

#include <npusim/model/operation.h>

namespace npusim::driver {

// Throws Error for a setting that the hardware would ignore, or cut to fit its register.
void refuse_lost_settings(const KernelOperation& op);

// Throws Error if the operation reads past the edge of its IFM. With `whole`, also if it leaves
// some of the IFM unread.
void check_ifm_extent(const KernelOperation& op, bool whole);

}  // namespace npusim::driver
