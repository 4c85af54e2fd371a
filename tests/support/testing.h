#pragma once

// What most tests need: scratch folders, reference data, and running the tools.

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace hone::testing {

// A fresh folder that is removed with the object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  const std::string& path() const { return path_; }
  // Sorted names of what it holds, hidden files too.
  std::vector<std::string> List() const;

 private:
  std::string path_;
};

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view bytes);

// The rows of a tab-separated file, keyed by its header.
using Row = std::map<std::string, std::string>;
std::vector<Row> ReadTable(const std::string& path);

std::string Environment(const char* name, const char* otherwise = "");
// A path within the reference data, which lies in $HONE_TEST_DATA.
std::string DataPath(std::string_view relative);
bool HaveData();
// A program's path, searched in $PATH and /usr/games, or "".
std::string FindProgram(std::string_view name);
// In CI, what a test needs must be there.
bool InCi();

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  // The value of a `key value` line on standard output, or of a line logged for scripts.
  double Value(std::string_view key) const;
  bool Logged(std::string_view text) const { return err.find(text) != std::string::npos; }
};

// Runs a bash command in `folder` with the built tools first in $PATH.
Outcome Shell(const TempDir& folder, const std::string& command);
// The same, and fails the test unless the status is 0.
Outcome ShellOk(const TempDir& folder, const std::string& command);

// Whether `action` throws an exception whose message holds `text`.
::testing::AssertionResult FailsWith(FunctionRef<void()> action, std::string_view text);

}  // namespace hone::testing

#define SKIP_UNLESS(condition, what)                   \
  do {                                                 \
    if (condition) break;                              \
    if (::hone::testing::InCi()) FAIL() << "no " what; \
    GTEST_SKIP() << "no " what;                        \
  } while (false)

#define SKIP_WITHOUT_DATA() SKIP_UNLESS(::hone::testing::HaveData(), "reference data")
#define SKIP_WITHOUT_PROGRAM(name) SKIP_UNLESS(!::hone::testing::FindProgram(name).empty(), name)

#define EXPECT_FAILS(statement, text) \
  EXPECT_TRUE(::hone::testing::FailsWith([&] { statement; }, text))
