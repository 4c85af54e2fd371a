// A convolution becomes 36 products, with a quarter of the multiplications.

#include "compute/cpu/simd.h"
#include "compute/cpu/tasks.h"
#include "policy/convolutions.h"
#include "policy/cpu/winograd_transforms.h"
#include "policy/norm_kernels.h"
#include "policy/outputs.h"

namespace hone::policy {
namespace {

using namespace winograd;

constexpr auto kAssign = [](const auto& value, float* to, int /*col*/)
                             HONE_LAMBDA { value.Store(to); };
constexpr auto kAdd = [](const auto& value, float* to, int /*col*/)
                          HONE_LAMBDA { value.AddTo(to); };

// A matrix for each point.
struct Points {
  float* data;
  int64_t distance;
  int64_t rows;
  int cols;

  // A spare cache line keeps the points from sharing the cache's sets.
  static int64_t DistanceFor(int64_t rows, int cols) { return rows * cols + kChannelGroup; }

  Matrix operator[](int point) const { return Matrix::Of(data + point * distance, rows, cols); }
  PointGrid Grid(int64_t first_row) const { return {data + first_row * cols, distance, cols}; }
};

PlainGrid BoardOf(const Matrix& squares, int board) {
  return {squares.FloatRow(int64_t{board} * games::kSquares), kBoardSide, squares.cols};
}

PlainGrid TapsOf(const Matrix& kernel, int output) {
  return {kernel.FloatRow(int64_t{output} * Filter::kTaps), 3, kernel.cols};
}

template <const auto& kTable>
void BoardsToPoints(const Matrix& squares, const Points& points) {
  cpu::Vectorized([&]<class Lane>() {
    for (int board = 0; board < points.rows / kTiles; ++board) {
      Transform<kTable, Lane>(BoardOf(squares, board), points.Grid(board * kTiles), kAssign);
    }
  });
}

template <const auto& kTable, class Store>
void PointsToBoards(const Points& points, const Matrix& squares, const Store& store) {
  cpu::Vectorized([&]<class Lane>() {
    for (int board = 0; board < points.rows / kTiles; ++board) {
      Transform<kTable, Lane>(points.Grid(board * kTiles), BoardOf(squares, board), store);
    }
  });
}

// Calls body<Lane>(output) on all threads.
template <class Body>
void ForEachOutput(const Filter& filter, const Body& body) {
  cpu::RunTasks(filter.outputs() / kChannelGroup, [&](int group) {
    cpu::Vectorized([&]<class Lane>() {
      for (int output = group * kChannelGroup; output < (group + 1) * kChannelGroup; ++output) {
        body.template operator()<Lane>(output);
      }
    });
  });
}

class WinogradConvolutions final : public Convolutions {
 public:
  WinogradConvolutions(Device& device, const Partition& partition, std::vector<Filter> filters)
      : device_(device), partition_(partition), filters_(std::move(filters)) {
    int widest = 0;
    size_t largest_kernel = 0;
    for (const Filter& filter : filters_) {
      kernels_.emplace_back(device,
                            kPoints * Points::DistanceFor(filter.outputs(), filter.inputs()));
      largest_kernel = std::max(largest_kernel, kernels_.back().size());
      widest = std::max({widest, filter.inputs(), filter.outputs()});
    }
    const bool trains = static_cast<bool>(filters_.front().gradients);
    const int64_t slot = Points::DistanceFor(kTiles * partition.largest_part(), widest);
    for (int shard = 0; shard < partition.Shards(partition.capacity()); ++shard) {
      shards_.push_back({{device, static_cast<size_t>(slot * (trains ? 2 * kPoints : kPoints + 1))},
                         {device, trains ? largest_kernel : 0}});
    }
  }

  void Prepare() override {
    for (size_t index = 0; index < filters_.size(); ++index) {
      const Filter& filter = filters_[index];
      const Points kernel = KernelIn(kernels_[index], filter);
      ForEachOutput(filter, [&]<class Lane>(int output) HONE_LAMBDA {
        Transform<kFromKernel, Lane>(TapsOf(filter.weights, output), kernel.Grid(output), kAssign);
      });
    }
  }

  void Forward(int index, const Part& part, const Matrix& input, const Matrix& output,
               Write write) override {
    const Filter& filter = filters_[index];
    const Points kernel = KernelIn(kernels_[index], filter);
    // Each product overwrites the factor of the one before, which is still in cache.
    const Points in = TilesAt(1, part, filter, filter.inputs());
    const Points out = TilesAt(0, part, filter, filter.outputs());
    BoardsToPoints<kFromInput>(input, in);
    for (int point = 0; point < kPoints; ++point) {
      device_.Multiply(in[point], Transposed(kernel[point]), out[point], Write::kAssign);
    }
    if (write == Write::kAdd) return PointsToBoards<kToOutput>(out, output, kAdd);
    if (!filter.bias) return PointsToBoards<kToOutput>(out, output, kAssign);
    PointsToBoards<kToOutput>(
        out, output,
        [bias = filter.bias.FloatRow(0)]<class Lane>(const Lane& value, float* to, int col)
            HONE_LAMBDA { Relu(value + Lane::Load(bias + col)).Store(to); });
  }

  void Backward(int index, const Part& part, const Matrix& input, const Matrix& output_gradient,
                const Matrix& input_gradient) override {
    const Filter& filter = filters_[index];
    const Points kernel = KernelIn(kernels_[index], filter);
    const Points kernel_gradient = KernelIn(shards_[part.shard].kernel_gradient, filter);
    const Points in = TilesAt(0, part, filter, filter.inputs());
    const Points out = TilesAt(kPoints, part, filter, filter.outputs());
    BoardsToPoints<kFromInput>(input, in);
    BoardsToPoints<kFromOutputGradient>(output_gradient, out);
    for (int point = 0; point < kPoints; ++point) {
      device_.Multiply(Transposed(out[point]), in[point], kernel_gradient[point],
                       part.opens_shard ? Write::kAssign : Write::kAdd);
      if (input_gradient) device_.Multiply(out[point], kernel[point], in[point], Write::kAssign);
    }
    if (input_gradient) PointsToBoards<kToInputGradient>(in, input_gradient, kAssign);
  }

  void FinishBackward(int index, int positions) override {
    const Filter& filter = filters_[index];
    const float factor = 1.0F / partition_.capacity();
    ForEachOutput(filter, [&]<class Lane>(int output) HONE_LAMBDA {
      for (int shard = 0; shard < partition_.Shards(positions); ++shard) {
        Transform<kToKernelGradient, Lane>(
            KernelIn(shards_[shard].kernel_gradient, filter).Grid(output),
            TapsOf(filter.gradients, output),
            [=](const Lane& value, float* to, int /*col*/) HONE_LAMBDA {
              (value * factor + (shard == 0 ? Lane(0.0F) : Lane::Load(to))).Store(to);
            });
      }
    });
  }

 private:
  struct Shard {
    Buffer<float> tiles;
    Buffer<float> kernel_gradient;
  };

  static Points KernelIn(const Buffer<float>& memory, const Filter& filter) {
    return {memory.data(), Points::DistanceFor(filter.outputs(), filter.inputs()), filter.outputs(),
            filter.inputs()};
  }

  // A shard's memory is a row of slots, each with room for one point of either side of the filter.
  Points TilesAt(int first_slot, const Part& part, const Filter& filter, int cols) const {
    const int rows = kTiles * part.count;
    const int64_t slot = Points::DistanceFor(rows, std::max(filter.inputs(), filter.outputs()));
    return {shards_[part.shard].tiles.data() + first_slot * slot, slot, rows, cols};
  }

  Device& device_;
  Partition partition_;
  std::vector<Filter> filters_;
  std::vector<Buffer<float>> kernels_;
  std::vector<Shard> shards_;
};

}  // namespace

std::unique_ptr<Convolutions> NewWinogradConvolutions(Device& device, const Partition& partition,
                                                      std::vector<Filter> filters) {
  return std::make_unique<WinogradConvolutions>(device, partition, std::move(filters));
}

}  // namespace hone::policy
