#include "compute/cpu/cpu_device.h"

#include <cblas.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/threads.h"
#include "compute/buffer.h"
#include "compute/cpu/instruction_set.h"
#include "compute/cpu/open_blas.h"
#include "compute/cpu/tasks.h"
#include "compute/matrix_ops.h"

namespace hone::cpu {
namespace {

HONE_IMPORT(OpenBlas, cblas_sgemm);

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kBytesPerTask = size_t{1} << 20;
// Products are cut into tiles of a size that does not depend on the thread count.
constexpr int64_t kTileSide = 512;
// A product of few tiles and long sums is cut into slices of those sums, to occupy the threads.
constexpr int64_t kEnoughTasks = 32;
constexpr int64_t kShortestSlice = 4096;

int64_t PieceCount(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }

void ForEachRange(size_t bytes, FunctionRef<void(size_t offset, size_t size)> action) {
  RunTasks(PieceCount(bytes, kBytesPerTask), [&](int64_t index) {
    const size_t offset = index * kBytesPerTask;
    action(offset, std::min(kBytesPerTask, bytes - offset));
  });
}

CBLAS_TRANSPOSE Order(const Factor& factor) {
  return factor.transposed ? CblasTrans : CblasNoTrans;
}

const float* ElementAt(const Factor& factor, int64_t row, int64_t col) {
  return factor.transposed ? factor.matrix.FloatRow(col) + row : factor.matrix.FloatRow(row) + col;
}

// Sums over the inner indices [begin, end).
void MultiplyTiles(const Factor& left, const Factor& right, int64_t begin, int64_t end,
                   const Matrix& product, Write write) {
  const int64_t tiles_across = PieceCount(product.cols, kTileSide);
  RunTasks(PieceCount(product.rows, kTileSide) * tiles_across, [&](int64_t tile) {
    const std::unique_lock lock = LockBlas();
    const FlushDenormals flush;
    const int64_t row = tile / tiles_across * kTileSide;
    const int64_t col = tile % tiles_across * kTileSide;
    cblas_sgemm(CblasRowMajor, Order(left), Order(right), std::min(kTileSide, product.rows - row),
                std::min(kTileSide, product.cols - col), end - begin, 1,
                ElementAt(left, row, begin), left.matrix.stride, ElementAt(right, begin, col),
                right.matrix.stride, write == Write::kAdd ? 1 : 0, product.FloatRow(row) + col,
                product.stride);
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
    const int64_t tiles = PieceCount(product.rows, kTileSide) * PieceCount(product.cols, kTileSide);
    const int64_t slices =
        std::min(left.cols() / kShortestSlice, kEnoughTasks / std::max<int64_t>(tiles, 1));
    if (slices < 2) return MultiplyTiles(left, right, 0, left.cols(), product, write);

    const MatrixBuffer partial(*this, (slices - 1) * product.rows, product.cols);
    RunTasks(slices, [&](int64_t slice) {
      const int64_t begin = left.cols() * slice / slices;
      const int64_t end = left.cols() * (slice + 1) / slices;
      if (slice == 0) return MultiplyTiles(left, right, begin, end, product, write);
      MultiplyTiles(left, right, begin, end, partial.Rows((slice - 1) * product.rows, product.rows),
                    Write::kAssign);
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
