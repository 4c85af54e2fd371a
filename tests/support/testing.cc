#include "support/testing.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"
#include "io/output.h"
#include "io/process.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

std::string ToolFolder() { return fs::canonical("/proc/self/exe").parent_path() / "../bin"; }

}  // namespace

TempDir::TempDir() : path_(TemporaryFolder() + "/hone-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) FailSystem("cannot create {}", path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> TempDir::List() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string ReadFile(const std::string& path) { return Input(path).ReadAll(); }

void WriteFile(const std::string& path, std::string_view bytes) {
  fs::remove(path);  // Replacing a file waits for the disk.
  Output output(path, IfExists::kFail);
  output.Write(bytes);
  output.Commit();
}

std::vector<Row> ReadTable(const std::string& path) {
  Input input(path);
  std::string header;
  input.ReadLine(header);
  const std::vector<std::string_view> columns = Split(header, "\t");
  std::vector<Row> rows;
  for (std::string line; input.ReadLine(line);) {
    Row& row = rows.emplace_back();
    const std::vector<std::string_view> cells = Split(line, "\t");
    for (size_t i = 0; i < cells.size(); ++i) row[std::string(columns.at(i))] = cells[i];
  }
  return rows;
}

std::string Environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::string DataPath(std::string_view relative) {
  return fs::absolute(Environment("HONE_TEST_DATA", "../shared/data")) / relative;
}

bool HaveData() { return fs::is_directory(DataPath("")); }

std::string FindProgram(std::string_view name) {
  const std::string folders = Environment("PATH") + ":/usr/games";
  for (const std::string_view folder : Split(folders, ":")) {
    std::string path = fs::path(folder) / name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

bool InCi() { return Environment("CI") == "true"; }

double Outcome::Value(std::string_view key) const {
  const std::string lines = "\n" + out;
  if (const size_t at = lines.find(fmt::format("\n{} ", key)); at != std::string::npos) {
    return std::stod(lines.substr(at + key.size() + 2));
  }
  if (const size_t at = err.rfind(fmt::format(":] {}=", key)); at != std::string::npos) {
    return std::stod(err.substr(at + key.size() + 4));
  }
  Fail("no value for {} in:\n{}{}", key, out, err);
}

Outcome Shell(const TempDir& folder, const std::string& command) {
  const TempDir capture;
  Process process(fmt::format("cd {} && PATH={}:$PATH:/usr/games && ({}\n) </dev/null >{} 2>{}",
                              ShellQuote(folder.path()), ShellQuote(ToolFolder()), command,
                              ShellQuote(capture / "out"), ShellQuote(capture / "err")),
                  {});
  const int status = process.Wait();
  return {status, ReadFile(capture / "out"), ReadFile(capture / "err")};
}

Outcome ShellOk(const TempDir& folder, const std::string& command) {
  Outcome outcome = Shell(folder, command);
  if (outcome.status != 0) Fail("status {} from {}\n{}", outcome.status, command, outcome.err);
  return outcome;
}

::testing::AssertionResult FailsWith(FunctionRef<void()> action, std::string_view text) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "the error is: " << error.what();
  }
  return ::testing::AssertionFailure() << "there is no error";
}

}  // namespace hone::testing
