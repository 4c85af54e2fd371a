// Files that earlier versions wrote must open, compute the same and resume: tests/stored/README.md.

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

// Relative. A resume that loses the optimizer's state or its place in the data is far beyond it.
constexpr double kRounding = 1e-4;

std::vector<fs::path> StoredFolders() {
  std::vector<fs::path> folders;
  for (const auto& entry : fs::directory_iterator(fs::absolute("tests/stored"))) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  return folders;
}

void Unpack(const fs::path& stored, const TempDir& folder) {
  ShellOk(folder, "tar --zstd -xf " + ShellQuote((stored / "files.tar.zst").string()));
}

// The commands were recorded with the files, and ran on a CPU.
Outcome RunRecorded(const TempDir& folder, const std::string& command, const std::string& model) {
  return ShellOk(folder, fmt::format("export CUDA_VISIBLE_DEVICES= model={} out=resumed "
                                     "options=--checkpoint-dir=saved; {}",
                                     model, command));
}

void CheckCase(const TempDir& folder, const Row& row) {
  const std::string& name = row.at("name");
  const auto expect_loss = [&](const std::string& model, const char* column) {
    const double recorded = std::stod(row.at(column));
    EXPECT_NEAR(RunRecorded(folder, row.at("evaluate"), model).Value("loss"), recorded,
                kRounding * recorded)
        << name << ", " << column;
  };
  expect_loss(name + ".model", "model-loss");
  expect_loss(name + ".checkpoint", "checkpoint-loss");

  ShellOk(folder, "rm -rf saved resumed && mkdir saved && cp " + name +
                      ".checkpoint saved/checkpoint-000000005.safetensors");
  const Outcome resumed = RunRecorded(folder, row.at("train"), name + ".model");
  EXPECT_TRUE(resumed.Logged("Resuming at step 5")) << resumed.err;
  expect_loss("resumed", "resumed-loss");
}

TEST(StoredFiles, GiveTheRecordedLossesAndResume) {
  ASSERT_FALSE(StoredFolders().empty());
  for (const fs::path& stored : StoredFolders()) {
    SCOPED_TRACE(stored);
    const TempDir folder;
    Unpack(stored, folder);
    for (const Row& row : ReadTable(stored / "cases.tsv")) CheckCase(folder, row);
  }
}

TEST(StoredFiles, CoverEveryKindOfModel) {
  std::set<std::string> stored_kinds;
  const auto add_lines = [](const Outcome& outcome, std::set<std::string>& lines) {
    for (const std::string_view line : Split(outcome.out, "\n")) lines.emplace(line);
  };
  for (const fs::path& stored : StoredFolders()) {
    const TempDir folder;
    Unpack(stored, folder);
    for (const Row& row : ReadTable(stored / "cases.tsv")) {
      add_lines(
          ShellOk(folder, "model-info " + row.at("name") + ".checkpoint | sed -n 's/^kind //p'"),
          stored_kinds);
    }
  }
  std::set<std::string> kinds;
  const std::string headers = ShellQuote(fs::absolute("src").string()) + "/*/*.h";
  add_lines(ShellOk(TempDir(), "grep -h 'kKindName =' " + headers + " | cut -d'\"' -f2"), kinds);
  EXPECT_EQ(stored_kinds, kinds);
}

}  // namespace
}  // namespace hone::testing
