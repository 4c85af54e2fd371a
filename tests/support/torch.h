#pragma once

#include "support/testing.h"

namespace hone::testing {

inline bool HaveTorch() {
  const char* probe = "python3 -c 'import importlib.util as u; assert u.find_spec(\"torch\")'";
  return Shell(TempDir(), probe).status == 0;
}

}  // namespace hone::testing

// Also in CI, for which PyTorch is too large.
#define SKIP_WITHOUT_TORCH() \
  if (!::hone::testing::HaveTorch()) GTEST_SKIP() << "no PyTorch"
