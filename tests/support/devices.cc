#include "support/devices.h"

#include <array>
#include <cmath>

#include "base/exception.h"
#include "base/log.h"
#include "base/random.h"
#include "compute/cpu/instruction_set.h"
#include "compute/device_options.h"

namespace hone::testing {

std::string BackendName(const ::testing::TestParamInfo<Backend>& info) {
  constexpr std::array kNames = {"Cpu", "CpuNarrow", "Gpu", "GpuMixed"};
  return kNames.at(static_cast<size_t>(info.param));
}

void DeviceTest::SetUp() {
  SetVerbosity(-1);
  cpu::AllowAvx512(GetParam() != Backend::kCpuNarrow);
  const bool on_gpu = GetParam() == Backend::kGpu || mixed();
  try {
    device_ = OpenDevice({.use_gpu = on_gpu ? UseGpu::kYes : UseGpu::kNo,
                          .precision = mixed() ? Precision::kMixed : Precision::kFloat32});
  } catch (const Error& error) {
    if (!on_gpu || std::getenv("HONE_REQUIRE_GPU") != nullptr) FAIL() << error.what();
    GTEST_SKIP() << "no GPU";
  }
}

void DeviceTest::TearDown() { cpu::AllowAvx512(true); }

std::vector<float> RandomFloats(size_t count, uint64_t seed, double bound) {
  Random random(seed, "test values");
  std::vector<float> values(count);
  for (float& value : values) value = random.Uniform(-bound, bound);
  return values;
}

double RelativeError(std::span<const float> actual, std::span<const double> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  if (error == 0) return 0;
  return std::isnan(error) ? INFINITY : std::sqrt(error / norm);
}

}  // namespace hone::testing
