// What libFuzzer calls. `fuzzer` lists the targets, `fuzzer --TARGET FOLDER [FLAG...]` adds the
// seeds to a corpus and fuzzes, and `fuzzer --TARGET FILE` repeats one input.

#include <filesystem>

#include "base/log.h"
#include "base/threads.h"
#include "fuzz/target.h"
#include "support/testing.h"

namespace {

const hone::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace hone;
  const std::vector<std::string> arguments(*words + 1, *words + *count);
  for (const auto& [name, target] : fuzz::AllTargets()) {
    if (arguments.size() >= 2 && arguments[0] == "--" + name) chosen = &target;
  }
  if (chosen == nullptr) {
    for (const auto& [name, target] : fuzz::AllTargets()) fmt::print("{}\n", name);
    std::exit(arguments.empty() ? 0 : 1);
  }
  SetThreadCount(1);
  SetVerbosity(-1);
  if (!std::filesystem::is_directory(arguments[1])) return 0;
  for (int number = 0; const std::string& seed : chosen->seeds()) {
    hone::testing::WriteFile(fmt::format("{}/seed-{}", arguments[1], number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  hone::fuzz::RunUntilRefused(*chosen, {data, size});
  return 0;
}
