#pragma once

// One test body for every device:
//
//   using SumTest = DeviceTest;
//   TEST_P(SumTest, Adds) { ... device() ... }
//   ON_EVERY_DEVICE(SumTest);

#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <vector>

#include "compute/device.h"

namespace hone::testing {

enum class Backend { kCpu, kCpuNarrow, kGpu, kGpuMixed };

std::string BackendName(const ::testing::TestParamInfo<Backend>& info);

// Skips where the back end is absent, or fails if $HONE_REQUIRE_GPU is set.
class DeviceTest : public ::testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;
  void TearDown() override;

  Device& device() { return *device_; }
  bool mixed() const { return GetParam() == Backend::kGpuMixed; }

 private:
  std::unique_ptr<Device> device_;
};

// Uniform in +-bound.
std::vector<float> RandomFloats(size_t count, uint64_t seed, double bound = 1);

// |actual - expected| / |expected| in the 2-norm; NaN counts as infinite.
double RelativeError(std::span<const float> actual, std::span<const double> expected);

}  // namespace hone::testing

#define ON_EVERY_DEVICE(suite)                                                                \
  INSTANTIATE_TEST_SUITE_P(                                                                   \
      , suite,                                                                                \
      ::testing::Values(::hone::testing::Backend::kCpu, ::hone::testing::Backend::kCpuNarrow, \
                        ::hone::testing::Backend::kGpu, ::hone::testing::Backend::kGpuMixed), \
      ::hone::testing::BackendName)
