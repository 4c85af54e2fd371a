#include "compute/device_options.h"

#include <unistd.h>

#include "base/build_config.h"
#include "base/log.h"
#include "base/options.h"
#include "base/signals.h"
#include "compute/cpu/cpu_device.h"
#include "compute/cuda/open_gpu.h"

namespace hone {
namespace {

cuda::OpenResult TryGpu(const DeviceOptions& options) {
  if constexpr (kBuiltWithCuda) {
    return cuda::OpenGpu(options);
  } else {
    return {.device = nullptr, .failure = "this build has no CUDA"};
  }
}

}  // namespace

void DeviceOptions::RegisterChoice(OptionSet& options) {
  options.Section("Device");
  options.AddChoice("use-gpu", &use_gpu,
                    {{"yes", UseGpu::kYes},
                     {"no", UseGpu::kNo},
                     {"optional", UseGpu::kOptional},
                     {"wait", UseGpu::kWait}},
                    "Whether to use a GPU; wait waits for one that another job holds");
}

void DeviceOptions::Register(OptionSet& options) {
  RegisterChoice(options);
  options.AddChoice("precision", &precision,
                    {{"mixed", Precision::kMixed}, {"fp32", Precision::kFloat32}},
                    "mixed lets a GPU use 16-bit operands; weights and sums are always fp32");
  options.Add("cuda-graphs", &cuda_graphs, "Let a GPU replay each step as one graph");
}

std::unique_ptr<Device> OpenDevice(const DeviceOptions& options) {
  cuda::OpenResult gpu;
  if (options.use_gpu != UseGpu::kNo) gpu = TryGpu(options);
  if (gpu.busy && options.use_gpu == UseGpu::kWait) {
    Log("Waiting for a free GPU");
    while (gpu.busy) {
      sleep(1);
      ThrowIfStopped();
      gpu = TryGpu(options);
    }
  }
  if (!gpu.device && (options.use_gpu == UseGpu::kYes || options.use_gpu == UseGpu::kWait)) {
    Fail("--use-gpu asks for a GPU, but {}", gpu.failure);
  }
  std::unique_ptr<Device> device = gpu.device ? std::move(gpu.device) : cpu::NewDevice();
  Log("Using {}{}", device->Describe(), gpu.failure.empty() ? "" : ", since " + gpu.failure);
  return device;
}

}  // namespace hone
