#include "policy/fused_convolutions.h"

#include "compute/cuda/runtime.cuh"
#include "policy/cuda/fused_passes.cuh"

namespace hone::policy {
namespace {

constexpr int kSums = NormSums::kSums;

struct Job {
  // If empty, before.result is ready.
  Matrix source;
  Pass before;
  PackedKernel kernel;
  Pass after;
  Matrix tile_sums;
};

template <Direction kDirection>
struct Shared {
  BoardChunk chunks[2];
  typename Inlet<kDirection>::Landing landing;
  alignas(16) float sums[kSums][kPairs * kSide][kRoundCols];
};

// While chunk n is multiplied, chunk n + 1 arrives in the other buffer. The barrier between turns
// comes after every write to the one, and after every read of the other.
template <Direction kDirection>
__device__ __forceinline__ void Multiply(const Inlet<kDirection>& inlet, int inputs, bool has_work,
                                         BoardChunk (&chunks)[2], StripProduct& product) {
  for (int chunk = -1; chunk * kChunkCols < inputs; ++chunk) {
    BoardChunk& next = chunks[(chunk + 1) & 1];
    inlet.Start(chunk + 1, next);
#pragma unroll 1
    for (int slice = 0; slice < kChunkSlices; ++slice) {
      const int col = chunk * kChunkCols + slice * kSliceCols;
      if (has_work && col >= 0 && col < inputs) product.Add(chunks[chunk & 1], slice);
      // The pairs take turns, so that one of them always has work for the tensor cores.
      static_assert(kPairs == kChunkSlices);
      if (slice == OwnPair()) inlet.Finish(chunk + 1, next);
    }
    __syncthreads();
  }
}

// Adds up the threads' sums in a fixed order. The next round's barriers guard `shared`.
__device__ __forceinline__ void StoreSums(const NormSums& own,
                                          float (&shared)[kSums][kPairs * kSide][kRoundCols],
                                          const Job& job, int first_col) {
  HONE_UNROLL
  for (int sum = 0; sum < kSums; ++sum) {
    own.of[sum].Store(&shared[sum][OwnPair() * kSide + StripProduct::File()][StripProduct::Col()]);
  }
  __syncthreads();
  static_assert(kSums * kRoundCols == kFusedThreads);
  const int sum = threadIdx.x / kRoundCols;
  const int col = threadIdx.x % kRoundCols;
  if (first_col + col >= job.kernel.outputs) return;
  float total = 0;
  for (const auto& row : shared[sum]) total += row[col];
  job.tile_sums.FloatRow(kSums * (first_col + col) + sum)[blockIdx.x] = total;
}

// No other block touches a block's boards, and its first round has read all of the source before
// it stores an output. So that may overwrite the source, and later rounds read before.result.
template <Direction kDirection>
__global__ void __launch_bounds__(kFusedThreads, 1)
    ConvolveKernel(const __grid_constant__ Job job) {
  auto& shared = cuda::DynamicShared<Shared<kDirection>>();
  for (BoardChunk& chunk : shared.chunks) chunk.ClearEdges();
  for (int first_col = 0; first_col < job.kernel.outputs; first_col += kRoundCols) {
    const int strip = first_col / kStripCols + OwnStrip();
    const bool has_work =
        2 * OwnPair() < Boards(job.after.result).count() && strip * kStripCols < job.kernel.outputs;
    const Inlet<kDirection> inlet(job.source, job.before, !job.source || first_col > 0,
                                  shared.landing);
    StripProduct product(job.kernel.Strip(has_work ? strip : 0));
    Multiply(inlet, job.kernel.inputs, has_work, shared.chunks, product);
    const int col = first_col + StripProduct::Col();
    NormSums sums = {{0.0F, 0.0F}};
    if (col < job.kernel.outputs) sums = Drain<kDirection>(product, job.after, col);
    StoreSums(sums, shared.sums, job, first_col);
  }
}

__global__ void __launch_bounds__(kFusedThreads)
    PackKernel(const Packing* packings, int blocks_each) {
  const Packing packing = packings[blockIdx.x / blocks_each];
  const uint32_t index = blockIdx.x % blocks_each * kFusedThreads + threadIdx.x;
  if (index < packing.packed.size()) packing.Pack(index);
}

class TensorCoreConvolutions final : public FusedConvolutions {
 public:
  TensorCoreConvolutions(Device& device, int capacity, const std::vector<Filter>& filters)
      : device_(device) {
    std::vector<Packing> packings;
    const auto add = [&](const Filter& filter, bool backward, PackedKernel kernel) {
      kernel.vectors = memory_.emplace_back(device, kernel.size() + kFileVectors).data();
      largest_kernel_ = std::max(largest_kernel_, kernel.size());
      return packings.emplace_back(filter.weights, backward, kernel).packed;
    };
    int widest = 0;
    for (const Filter& filter : filters) {
      forward_.push_back(add(filter, false, {nullptr, filter.inputs(), filter.outputs()}));
      backward_.push_back(filter.gradients
                              ? add(filter, true, {nullptr, filter.outputs(), filter.inputs()})
                              : PackedKernel());
      widest = std::max({widest, filter.inputs(), filter.outputs()});
    }
    packings_ = Buffer<Packing>(device, packings);
    tile_sums_ = MatrixBuffer(device, kSums * widest, DivideUp(capacity, kTileBoards));
  }

  void Prepare() override {
    const int blocks_each = DivideUp(largest_kernel_, kFusedThreads);
    cuda::Launch(device_, PackKernel, packings_.size() * blocks_each, kFusedThreads,
                 packings_.data(), blocks_each);
  }

  Matrix Forward(int filter, const ActivateOp& before, const MomentsOp& after) override {
    return Run<Direction::kForward>(before.input, {before.norm, {}, {}, before.output},
                                    forward_[filter], {{}, {}, after.shortcut, after.input});
  }

  Matrix Backward(int filter, const NormBackwardOp& before, const GradientSumsOp& after) override {
    const Matrix addend = before.add ? before.input_gradient : Matrix();
    return Run<Direction::kBackward>(
        before.output_gradient, {before.norm, before.input, addend, before.input_gradient},
        backward_[filter], {after.norm, after.input, after.other_gradient, after.output_gradient});
  }

 private:
  template <Direction kDirection>
  Matrix Run(const Matrix& source, const Pass& before, const PackedKernel& kernel,
             const Pass& after) {
    const int tiles = DivideUp(after.result.rows, kTileBoards * games::kSquares);
    const Matrix sums = tile_sums_.Rows(0, kSums * kernel.outputs).Cols(0, tiles);
    cuda::Launch<Shared<kDirection>>(device_, ConvolveKernel<kDirection>, tiles, kFusedThreads,
                                     {source, before, kernel, after, sums});
    return sums;
  }

  Device& device_;
  std::vector<Buffer<WeightVector>> memory_;
  std::vector<PackedKernel> forward_;
  std::vector<PackedKernel> backward_;
  int64_t largest_kernel_ = 0;
  Buffer<Packing> packings_;
  MatrixBuffer tile_sums_;
};

}  // namespace

std::unique_ptr<FusedConvolutions> NewTensorCoreConvolutions(Device& device, int capacity,
                                                             const std::vector<Filter>& filters) {
  return std::make_unique<TensorCoreConvolutions>(device, capacity, filters);
}

}  // namespace hone::policy
