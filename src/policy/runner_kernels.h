#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace hone::policy {

struct AddTermOp {
  const double* term;
  double* total;

  HONE_INLINE void operator()(int64_t /*index*/) const { *total += *term; }
};

}  // namespace hone::policy
