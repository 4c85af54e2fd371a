// The fuzz targets on seeded mutations, without coverage to guide them or sanitizers to watch.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/random.h"
#include "base/threads.h"
#include "fuzz/target.h"

void* operator new(size_t size) {
  void* const memory = size <= hone::fuzz::kLargestAllocation ? std::malloc(size) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace hone::fuzz {
namespace {

constexpr int kMutants = 1000;
constexpr int64_t kEdges[] = {0,       1,       -1,        127,       255,       65535,
                              1 << 20, 1 << 30, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

void Mutate(std::string& bytes, Random& random) {
  // Headers come first, and decide most.
  const size_t reach = random.Below(2) == 0 ? std::min<size_t>(bytes.size(), 300) : bytes.size();
  const size_t at = random.Below(reach);
  const size_t length = 1 + random.Below(16);
  const int64_t edge = kEdges[random.Below(std::size(kEdges))];
  const size_t digit = std::min(bytes.find_first_of("0123456789", at), bytes.size());
  const size_t width = size_t{1} << random.Below(4);
  switch (random.Below(7)) {
    case 0:
      if (!bytes.empty()) bytes[at] ^= static_cast<char>(1 << random.Below(8));
      break;
    case 1:
      bytes.replace(at, width, reinterpret_cast<const char*>(&edge), width);
      break;
    case 2:
      bytes.replace(digit, 1, std::to_string(edge));
      break;
    case 3:
      bytes.insert(at, bytes.substr(random.Below(bytes.size()), length));
      break;
    case 4:
      bytes.erase(at, length);
      break;
    case 5:
      bytes.insert(at, 300, bytes[at]);
      break;
    default:
      bytes.resize(at);
  }
}

class Parser : public ::testing::TestWithParam<std::string> {};

TEST_P(Parser, AcceptsItsSeedsAndSurvivesTheirMutants) {
  // A new pool would strand the work that an earlier target has left in the background.
  if (ThreadCount() != 1) SetThreadCount(1);
  // Thousands of warnings would bury a failure.
  ASSERT_NE(std::freopen("/dev/null", "w", stderr), nullptr);
  const Target& target = AllTargets().at(GetParam());
  const Seeds seeds = target.seeds();
  for (const std::string& seed : seeds) target.run(seed);
  Random random(1, GetParam());
  for (int number = 0; number < kMutants; ++number) {
    std::string bytes = seeds[number % seeds.size()];
    for (uint64_t left = 1 + random.Below(3); left > 0; --left) Mutate(bytes, random);
    ASSERT_NO_THROW(RunUntilRefused(target, bytes)) << ::testing::PrintToString(bytes);
  }
}

std::vector<std::string> TargetNames() {
  std::vector<std::string> names;
  for (const auto& [name, target] : AllTargets()) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, ::testing::ValuesIn(TargetNames()));

}  // namespace
}  // namespace hone::fuzz
