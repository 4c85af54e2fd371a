#pragma once

#include "compute/device.h"

namespace hone::commentary {

// Device::Multiply on the calling thread, for matrices so small that BLAS would spend most of its
// time on packing them.
void MultiplySmall(const Factor& left, const Matrix& right, const Matrix& product, Write write);

}  // namespace hone::commentary
