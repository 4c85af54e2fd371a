#include "support/rerun.h"

#include <filesystem>

#include "base/text.h"

namespace hone::testing {

void RerunAsRanks(int ranks) {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const TempDir folder;
  const Outcome outcome = Shell(
      folder, "NCCL_SOCKET_IFNAME=lo " + Mpirun(ranks) +
                  ShellQuote(std::filesystem::read_symlink("/proc/self/exe").string()) +
                  " --gtest_color=no --gtest_filter=" + test.test_suite_name() + "." + test.name());
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_NE(outcome.out.find("PASSED  ] 1 test"), std::string::npos) << outcome.out;
}

void AllowSharedGpu(const Ranks& ranks) {
  setenv("NCCL_HOSTID", std::to_string(ranks.rank()).c_str(), 1);
}

}  // namespace hone::testing
