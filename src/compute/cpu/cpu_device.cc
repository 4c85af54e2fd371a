#include "compute/cpu/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "base/round_up.h"
#include "base/threads.h"
#include "compute/buffer.h"
#include "compute/cpu/instruction_set.h"
#include "compute/cpu/product.h"
#include "compute/cpu/tasks.h"
#include "compute/matrix_ops.h"

namespace hone::cpu {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kBytesPerTask = size_t{1} << 20;
// A product of few tasks and long sums is cut into slices of those sums, to occupy the threads.
constexpr int64_t kEnoughTasks = 32;
constexpr int64_t kShortestSlice = 4096;

void ForEachRange(size_t bytes, FunctionRef<void(size_t offset, size_t size)> action) {
  RunTasks(DivideUp(bytes, kBytesPerTask), [&](int64_t index) {
    const size_t offset = index * kBytesPerTask;
    action(offset, std::min(kBytesPerTask, bytes - offset));
  });
}

class DirectFeed : public ByteFeed {
 public:
  DirectFeed(Device& device, size_t capacity) : memory_(device, capacity) {}
  void* Acquire() override { return memory_.data(); }
  void Send(size_t /*bytes*/) override {}
  const void* device_data() const override { return memory_.data(); }

 private:
  Buffer<std::byte> memory_;
};

class DirectReplayer : public Replayer {
 public:
  void Run(uint64_t /*shape*/, FunctionRef<void()> work) override { work(); }
};

class CpuDevice : public Device {
 public:
  bool is_gpu() const override { return false; }
  ElementType operand_type() const override { return ElementType::kFloat; }
  std::string Describe() const override {
    return fmt::format("the CPU ({} thread{}, {})", ThreadCount(), ThreadCount() == 1 ? "" : "s",
                       InstructionSetName());
  }

  void* Allocate(size_t bytes) override {
    RequireMemory(bytes);
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : kCacheLine, bytes) != 0) {
      Fail("out of memory: cannot allocate {} MiB", bytes >> 20);
    }
    if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    Zero(memory, bytes);
    return memory;
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override { std::free(memory); }

  void Upload(void* to, const void* from, size_t bytes) override { Copy(to, from, bytes); }
  void Download(void* to, const void* from, size_t bytes) override { Copy(to, from, bytes); }
  void Copy(void* to, const void* from, size_t bytes) override {
    ForEachRange(bytes, [&](size_t offset, size_t size) {
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, size);
    });
  }
  void Zero(void* memory, size_t bytes) override {
    ForEachRange(bytes, [&](size_t offset, size_t size) {
      std::memset(static_cast<char*>(memory) + offset, 0, size);
    });
  }
  void Synchronize() override {}

  void Multiply(const Factor& left, const Factor& right, const Matrix& product,
                Write write) override {
    const int64_t tasks =
        DivideUp(product.rows, kProductTaskSide) * DivideUp(product.cols, kProductTaskSide);
    const int64_t slices =
        std::min(left.cols() / kShortestSlice, kEnoughTasks / std::max<int64_t>(tasks, 1));
    if (slices < 2) return cpu::Multiply(left, right, product, write);

    const MatrixBuffer partial(*this, (slices - 1) * product.rows, product.cols);
    RunTasks(slices, [&](int64_t slice) {
      const int64_t begin = left.cols() * slice / slices;
      const int64_t count = left.cols() * (slice + 1) / slices - begin;
      cpu::Multiply(ColsOf(left, begin, count), RowsOf(right, begin, count),
                    slice == 0 ? product : partial.Rows((slice - 1) * product.rows, product.rows),
                    slice == 0 ? write : Write::kAssign);
    });
    SumShared(*this, partial, product);
  }

  std::unique_ptr<ByteFeed> NewFeed(size_t capacity) override {
    return std::make_unique<DirectFeed>(*this, capacity);
  }
  std::unique_ptr<Replayer> NewReplayer() override { return std::make_unique<DirectReplayer>(); }
};

}  // namespace

std::unique_ptr<Device> NewDevice() { return std::make_unique<CpuDevice>(); }

}  // namespace hone::cpu
