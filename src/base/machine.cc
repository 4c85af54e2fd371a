#include "base/machine.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// A missing file, `max` and -1 all mean no limit, and give 0.
uint64_t NextLimit(std::istream&& file) {
  int64_t limit = 0;
  file >> limit;
  return std::max<int64_t>(limit, 0);
}

void LimitCores(uint64_t quota, uint64_t period, GroupLimits& limits) {
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
}

void LimitBytes(const std::string& file, GroupLimits& limits) {
  const uint64_t bytes = NextLimit(std::ifstream(file));
  if (bytes > 0) limits.bytes = std::min(limits.bytes, bytes);
}

// Version 2 names no controllers.
void ReadGroup(const std::string& mounts, std::string_view controllers, const std::string& group,
               GroupLimits& limits) {
  if (controllers.empty()) {
    uint64_t quota = 0;
    uint64_t period = 0;
    std::ifstream(mounts + group + "/cpu.max") >> quota >> period;
    LimitCores(quota, period, limits);
    LimitBytes(mounts + group + "/memory.max", limits);
    // Above this one a process is not killed, but slowed until it all but stops.
    LimitBytes(mounts + group + "/memory.high", limits);
  }
  for (const std::string_view controller : Split(controllers, ",")) {
    const std::string folder = fmt::format("{}/{}{}", mounts, controller, group);
    if (controller == "cpu") {
      LimitCores(NextLimit(std::ifstream(folder + "/cpu.cfs_quota_us")),
                 NextLimit(std::ifstream(folder + "/cpu.cfs_period_us")), limits);
    }
    if (controller == "memory") LimitBytes(folder + "/memory.limit_in_bytes", limits);
  }
}

struct sysinfo Machine() {
  struct sysinfo machine = {};
  sysinfo(&machine);
  return machine;
}

uint64_t RealMemory() {
  return std::min<uint64_t>(Machine().totalram * Machine().mem_unit, GroupLimits::Read().bytes);
}

// Far quicker to ask for than BytesInUse.
uint64_t MostBytesUsed() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_maxrss * uint64_t{1024};
}

// Without the pages of files, which the kernel can drop.
uint64_t BytesInUse() {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

}  // namespace

GroupLimits GroupLimits::Read(const std::string& root) {
  GroupLimits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    // A container may have its own group mounted as the top one.
    for (size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      ReadGroup(root + "/sys/fs/cgroup", controllers, group, limits);
    }
  }
  return limits;
}

uint64_t MemoryLimit() {
  static const uint64_t kReal = RealMemory();
  uint64_t bytes = kReal;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0)
      bytes = std::min(bytes, limit.rlim_cur);
  }
  return bytes;
}

uint64_t FitToMemory(uint64_t bytes, int parts) {
  return std::min(bytes, MemoryLimit() / parts / kMiB * kMiB);
}

void RequireMemory(uint64_t bytes) {
  // Small blocks add up. What follows allocates too, but too little to get past this again.
  thread_local uint64_t unchecked = 0;
  if (bytes < kMiB - unchecked) {
    unchecked += bytes;
    return;
  }
  unchecked = 0;
  static const uint64_t kLimit = RealMemory() + Machine().totalswap * Machine().mem_unit;
  const auto fits = [&](uint64_t used) {
    // Page tables and the program's code count against the limit too.
    return bytes <= kLimit - std::min(used + kLimit / 256 + 6 * kMiB, kLimit);
  };
  if (fits(MostBytesUsed())) return;
  const uint64_t used = BytesInUse();
  if (fits(used)) return;
  Fail("out of memory: cannot add {} MiB to the {} MiB in use, as this process may have {} MiB",
       (bytes - 1) / kMiB + 1, used / kMiB, kLimit / kMiB);
}

}  // namespace hone
