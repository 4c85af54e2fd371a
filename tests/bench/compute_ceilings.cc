#include <libdeflate.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/stopwatch.h"
#include "base/threads.h"
#include "base/tool.h"
#include "compute/buffer.h"
#include "compute/cpu/simd.h"
#include "compute/cpu/tasks.h"
#include "compute/device_options.h"
#include "compute/matrix_ops.h"
#include "io/input.h"

namespace hone {
namespace {

constexpr std::string_view kUsage = R"(
Prints what the device does in a second at best: the operations of multiply-adds in a CPU's registers
or of a large product in cuBLAS (flop), the bytes that a copy reads and writes (memory), and the bytes
that libdeflate unpacks once it has packed TEXT (inflate). One CPU thread is timed by CPU time.

Usage:   compute_ceilings [options] TEXT
Example: compute_ceilings --use-gpu=no --num-threads=1 /usr/share/dict/american-english
)";

constexpr int kRounds = 5;

double BestSeconds(Device& device, FunctionRef<void()> call) {
  const bool by_cpu_time = !device.is_gpu() && ThreadCount() == 1;
  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    device.Synchronize();
    const Stopwatch wall;
    const std::clock_t start = std::clock();
    call();
    device.Synchronize();
    const double cpu_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    best = std::min(best, by_cpu_time ? cpu_seconds : wall.Seconds());
  }
  return best;
}

// Enough independent sums to keep every unit busy, and few enough for AVX2's registers.
constexpr int kSums = 12;
constexpr int kTerms = 1 << 21;

template <class Lane>
HONE_INLINE float MultiplyAndAdd(float addend) {
  Lane sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = addend * static_cast<float>(i);
  for (int term = 0; term < kTerms; ++term) {
#pragma GCC unroll 12
    for (Lane& sum : sums) sum = sum * 0.99F + addend;
  }
  float total = 0;
#pragma GCC unroll 12
  for (const Lane& sum : sums) total += Sum(sum);
  return total;
}

// The CPU's matrix product is Hone's own, so it cannot be its own ceiling.
double RegisterRate(Device& device) {
  int lanes = 0;
  cpu::Vectorized([&]<class Lane>() { lanes = Lane::kSize; });
  const int tasks = 16 * ThreadCount();
  const auto task = [](int64_t /*begin*/, int64_t end) {
    float total = 0;
    cpu::Vectorized([&]<class Lane>() { total = MultiplyAndAdd<Lane>(static_cast<float>(end)); });
    return total;
  };
  return 2.0 * lanes * kSums * kTerms * tasks /
         BestSeconds(device, [&] { cpu::SumPieces(tasks, 1, task); });
}

double ProductRate(Device& device) {
  const int side = 8192;
  const MatrixBuffer factor(device, side, side, device.operand_type());
  const MatrixBuffer product(device, side, side);
  Fill(device, factor, 0.01);
  return 2 * std::pow(side, 3) / BestSeconds(device, [&] {
           device.Multiply({factor}, Transposed(factor), product, Write::kAssign);
         });
}

double MemoryRate(Device& device) {
  const Buffer<float> from(device, 50'000'000);
  const Buffer<float> to(device, from.size());
  // Pages that were never written would all be one page in the cache.
  device.Copy(from.data(), to.data(), to.bytes());
  return 2 * to.bytes() /
         BestSeconds(device, [&] { device.Copy(to.data(), from.data(), to.bytes()); });
}

double InflateRate(Device& device, std::string text) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> packer(
      libdeflate_alloc_compressor(6), libdeflate_free_compressor);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> unpacker(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::string packed(libdeflate_deflate_compress_bound(packer.get(), text.size()), '\0');
  packed.resize(libdeflate_deflate_compress(packer.get(), text.data(), text.size(), packed.data(),
                                            packed.size()));
  return text.size() / BestSeconds(device, [&] {
           libdeflate_deflate_decompress(unpacker.get(), packed.data(), packed.size(), text.data(),
                                         text.size(), nullptr);
         });
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    DeviceOptions options;
    options.Register(tool.options());
    const std::string text = tool.Parse(1, 1)[0];
    const auto device = OpenDevice(options);
    Report("flop", std::llround(device->is_gpu() ? ProductRate(*device) : RegisterRate(*device)));
    Report("memory", std::llround(MemoryRate(*device)));
    Report("inflate", std::llround(InflateRate(*device, Input(text).ReadAll())));
  });
}
