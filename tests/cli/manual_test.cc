#include <filesystem>

#include "base/text.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

TEST(Manual, NamesOnlyOptionsFilesAndHeadingsThatExist) {
  const TempDir folder;
  const std::string in_root =
      "here=$PWD; cd " + ShellQuote(std::filesystem::current_path().string()) + " && ";
  ShellOk(
      folder,
      in_root +
          R"sh(packaging/describe-tools.sh "$(dirname "$(command -v nnet-init)")" /usr "$here")sh");
  const std::string check =
      in_root + R"(awk -f tests/cli/check_manual.awk "$here/completion.bash" )";

  const Outcome manual =
      Shell(folder, check + "scripts/*.sh scripts/run-jobs egs/*/run.sh *.md docs/*.md egs/*/*.md");
  EXPECT_EQ(manual.status, 0) << manual.out << manual.err;

  WriteFile(folder / "bad.md",
            "# Top\n[a](#top), [b](#gone), [c](gone.md), `src/gone.cc` and `--gone`.\n"
            "```sh\nnnet-init --kind=gone --width=2 \\\n  --epochs=1\n```\n");
  const Outcome bad = Shell(folder, check + R"("$here/bad.md")");
  EXPECT_EQ(bad.status, 1);
  EXPECT_EQ(Split(bad.out, "\n").size(), 6) << bad.out;
}

}  // namespace
}  // namespace hone::testing
