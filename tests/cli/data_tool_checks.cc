#include "cli/data_tool_checks.h"

#include "support/chains.h"
#include "support/commands.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using Names = std::vector<std::string>;

// A folder with a read-only input `in` of two chunks.
class Trial {
 public:
  explicit Trial(std::string tool) : tool_(std::move(tool)) {
    WriteNumberedChains(dir / "in", 40'000);
    ShellOk(dir, "chmod a-w in");
  }

  // TOOL in `command` stands for the tool.
  Outcome Run(const std::string& command) const { return Shell(dir, WithTool(command)); }

  void ExpectError(const std::string& command, std::string_view message) const {
    ShellFailsCleanly(dir, WithTool(command), message);
  }

  const TempDir dir;

 private:
  std::string WithTool(const std::string& command) const {
    return "TOOL() { " + tool_ + " \"$@\"; }; " + command;
  }

  std::string tool_;
};

}  // namespace

void CheckPipesAndGzip(const std::string& tool) {
  const Trial trial(tool);
  ASSERT_EQ(trial.Run("TOOL in plain").status, 0);
  for (const char* command :
       {"cat in | TOOL - - >out", "TOOL 'cat in |' '| cat >out'", "TOOL <(cat in) out",
        "gzip -1 <in >in.gz && TOOL in.gz out.gz && gzip -d out.gz"}) {
    const Outcome outcome = trial.Run(command + std::string(" && cmp plain out && rm out"));
    EXPECT_EQ(outcome.status, 0) << command << outcome.err;
  }
  trial.ExpectError("TOOL 'cat in; false |' out", "failed with status 1");
  trial.ExpectError("TOOL in '| cat >/dev/null; false'", "failed with status 1");
}

void CheckDestroysNothing(const std::string& tool) {
  const Trial trial(tool);
  WriteNumberedChains(trial.dir / "other", 3);
  const std::string before = ReadFile(trial.dir / "other");
  trial.ExpectError("TOOL *", "other exists");
  ShellOk(trial.dir, "ln -s other link");
  trial.ExpectError("TOOL --overwrite other link", "also an input");
  trial.ExpectError("TOOL --overwrite - other <other", "also an input");
  trial.ExpectError("TOOL other - >>other", "also an input");
  trial.ExpectError("TOOL --overwrite missing other", "cannot open missing");
  EXPECT_EQ(ReadFile(trial.dir / "other"), before);
  EXPECT_EQ(trial.Run("TOOL --overwrite in other").status, 0);
  EXPECT_EQ(ReadChains(trial.dir / "other").size(), 40'000);
}

void CheckBadInputs(const std::string& tool) {
  const Trial trial(tool);
  ShellOk(trial.dir,
          ": >empty; head -c -1 in >cut; (cat in; echo rubbish) >tail; "
          "gzip -1 <in >cut.gz; truncate -s 9000 cut.gz");
  trial.ExpectError("TOOL missing out", "cannot open missing");
  trial.ExpectError("TOOL empty out", "empty, offset 0: expected a binpack");
  trial.ExpectError("TOOL - out <empty", "standard input, offset 0");
  trial.ExpectError("TOOL cut out", "cut, offset 1048602: expected a chunk of");
  trial.ExpectError("TOOL 'cat cut |' out", "cat cut |, offset 10486");
  trial.ExpectError("TOOL tail out", "tail, offset 1360016");
  trial.ExpectError("TOOL cut.gz out", "cut.gz, offset 9000");
  trial.ExpectError("TOOL . out", "found a folder");
}

void CheckRefusesOtherName(const std::string& tool) {
  const Trial trial(tool);
  ShellFails(trial.dir, tool + " in out.vf.gz", 1, "out.vf.gz: expected a name for binpack");
  EXPECT_EQ(trial.dir.List(), Names{"in"});
}

void CheckFullDisk(const std::string& tool) {
  const Trial trial(tool);
  trial.ExpectError("ulimit -f 500; TOOL in out", "cannot write out at offset 512000");
  trial.ExpectError("TOOL in /dev/full", "No space left");
}

void CheckLeavesNothingWhenKilled(const std::string& tool) {
  const Trial trial(tool);
  ShellOk(trial.dir, "mkfifo pipe");
  for (const int signal : {9, 15}) {
    // The tool is at work by the time that the pipe has taken everything.
    const Outcome outcome =
        trial.Run(tool + " pipe out & exec 3>pipe; cat in in in in in >&3; kill -" +
                  std::to_string(signal) + " $!; wait $!");
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(trial.dir.List(), (Names{"in", "pipe"}));
  }
}

}  // namespace hone::testing
