#pragma once

#include <string_view>

#include "io/kaldi_matrix.h"

namespace hone {

// The part that a script names as `[0:9]`, `[0:9,3:5]` or `[:,3:5]`; both ends are included.
// `key` is for the warning about rows just beyond the last, which are left out.
DenseMatrix CutRange(const DenseMatrix& matrix, std::string_view range, std::string_view key);

}  // namespace hone
