#include "support/commands.h"

#include <vector>

namespace hone::testing {

Outcome ShellFails(const TempDir& folder, const std::string& command, int status,
                   std::string_view message) {
  Outcome outcome = Shell(folder, command);
  EXPECT_EQ(outcome.status, status) << command;
  EXPECT_TRUE(outcome.Logged(message)) << command << "\n" << outcome.err;
  return outcome;
}

void ShellFailsCleanly(const TempDir& folder, const std::string& command,
                       std::string_view message) {
  const std::vector<std::string> before = folder.List();
  ShellFails(folder, command, 255, message);
  EXPECT_EQ(folder.List(), before) << command;
}

bool HavePython(std::string_view modules) {
  return Shell(TempDir(), "python3 -c 'import " + std::string(modules) + "'").status == 0;
}

}  // namespace hone::testing
