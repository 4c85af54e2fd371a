#include "support/kaldi.h"

#include <unistd.h>

#include "base/text.h"
#include "io/file.h"

namespace hone::testing {
namespace {

constexpr const char* kProgram = "nnet3-discriminative-copy-egs";

std::string WithKaldi(const std::string& command) {
  // Its BLAS threads spin, which on shared cores makes small jobs a hundred times slower.
  return "export OPENBLAS_NUM_THREADS=1; PATH=$PATH:" + ShellQuote(KaldiFolder()) + "\n" + command;
}

}  // namespace

std::string KaldiFolder() {
  std::string cache = Environment("XDG_CACHE_HOME");
  if (cache.empty()) cache = Environment("HOME") + "/.cache";
  std::string program = cache + "/hone/kaldi/bin/" + kProgram;
  if (access(program.c_str(), X_OK) != 0) program = FindProgram(kProgram);
  return program.empty() ? "" : FolderOf(program);
}

Outcome KaldiShell(const TempDir& folder, const std::string& command) {
  return Shell(folder, WithKaldi(command));
}

Outcome KaldiShellOk(const TempDir& folder, const std::string& command) {
  return ShellOk(folder, WithKaldi(command));
}

}  // namespace hone::testing
