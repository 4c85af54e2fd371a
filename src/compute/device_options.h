#pragma once

#include <memory>

#include "compute/device.h"

namespace hone {

class OptionSet;

enum class UseGpu { kYes, kNo, kOptional, kWait };
enum class Precision { kMixed, kFloat32 };

struct DeviceOptions {
  UseGpu use_gpu = UseGpu::kOptional;
  Precision precision = Precision::kMixed;
  bool cuda_graphs = true;
  // The ranks on one machine take its GPUs in turn.
  int local_rank = 0;
  int local_ranks = 1;

  void Register(OptionSet& options);
  // --use-gpu alone, for a tool that works in fp32 and replays nothing.
  void RegisterChoice(OptionSet& options);
};

// Logs which device it took.
std::unique_ptr<Device> OpenDevice(const DeviceOptions& options);

}  // namespace hone
