// Commands that must fail, and those that need a Python package.
#pragma once

#include <string>
#include <string_view>

#include "support/testing.h"

namespace hone::testing {

// Shell, and fails the test unless the command logs `message` and ends with `status`.
Outcome ShellFails(const TempDir& folder, const std::string& command, int status,
                   std::string_view message);

// Also requires that it neither adds nor removes a name in `folder`. The status is 255.
void ShellFailsCleanly(const TempDir& folder, const std::string& command, std::string_view message);

// Whether Python can import `modules`, such as "chess, onnx".
bool HavePython(std::string_view modules);

}  // namespace hone::testing
