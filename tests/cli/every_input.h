#pragma once

#include <filesystem>

#include "base/text.h"
#include "support/testing.h"

namespace hone::testing {

// A folder with a small input of every kind.
class EveryInputTest : public ::testing::Test {
 protected:
  EveryInputTest() {
    ShellOk(dir_, ShellQuote(std::filesystem::absolute("tests/cli/every_input.sh").string()));
  }

  const TempDir dir_;
};

}  // namespace hone::testing
