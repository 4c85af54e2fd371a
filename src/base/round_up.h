#pragma once

#include "base/host_device.h"

namespace hone {

// How many pieces of size `piece` it takes to cover `size`, which is not negative.
template <class Size, class Piece>
HONE_HOST_DEVICE constexpr auto DivideUp(Size size, Piece piece) {
  return (size + piece - 1) / piece;
}

template <class Size, class Piece>
HONE_HOST_DEVICE constexpr auto RoundUp(Size size, Piece piece) {
  return DivideUp(size, piece) * piece;
}

}  // namespace hone
