#pragma once

// The quantised.bin of bullet's examples: bare arrays, with no header.

#include "io/file.h"
#include "nnue/quantise.h"

namespace hone::nnue {

// `transpose` is bullet's word for dense weights stored [outputs][inputs].
FileLayout BulletLayout(const Architecture& net, bool transpose);

// Whether it ends with bullet's padding or, where `layout` has none, has just that size.
bool IsBulletFile(const File& file, const FileLayout& layout);

// The padding may also be zeros, or missing.
EngineNet ReadBulletFile(const File& file, const Architecture& net, bool transpose);

}  // namespace hone::nnue
