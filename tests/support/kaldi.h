// Kaldi's programs as the judges of our files. Tests begin with SKIP_WITHOUT_KALDI().
#pragma once

#include <string>

#include "support/testing.h"

namespace hone::testing {

// The folder of the programs: where `scripts/install-deps.sh kaldi` puts them, or one in $PATH.
// Empty if there is none.
std::string KaldiFolder();

// Shell and ShellOk, with Kaldi's programs in $PATH after ours.
Outcome KaldiShell(const TempDir& folder, const std::string& command);
Outcome KaldiShellOk(const TempDir& folder, const std::string& command);

}  // namespace hone::testing

#define SKIP_WITHOUT_KALDI() SKIP_UNLESS(!::hone::testing::KaldiFolder().empty(), "Kaldi")
