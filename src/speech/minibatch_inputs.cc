#include "speech/minibatch_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/threads.h"

namespace hone::speech {
namespace {

void CheckAllAlike(const kaldi::Minibatch& minibatch, size_t place, const kaldi::Node& node) {
  const kaldi::Example& first = minibatch.front();
  for (const kaldi::Example& example : minibatch) {
    if (place >= example.values.size() || example.values[place].name != node.name ||
        example.values[place].indexes != first.values[place].indexes) {
      Fail("example {}: its input '{}' has other frames than that of {} in the same minibatch",
           example.key, node.name, first.key);
    }
    if (const int cols = ColsOf(example.values[place].matrix); cols != node.dim) {
      Fail("example {}: the model's input '{}' has dimension {}, but the example's has {}",
           example.key, node.name, node.dim, cols);
    }
  }
}

}  // namespace

MinibatchInputs::MinibatchInputs(const kaldi::Network& network, const kaldi::Minibatch& minibatch)
    : minibatch_(minibatch) {
  const kaldi::Example& first = minibatch.front();
  for (size_t place = 0; place < first.values.size(); ++place) {
    const kaldi::NodeValues& values = first.values[place];
    const int node = network.FindNode(values.name);
    if (node < 0 || network.nodes[node].kind != kaldi::Node::Kind::kInput) continue;
    CheckAllAlike(minibatch, place, network.nodes[node]);
    const std::string what = fmt::format("example {}, input '{}'", first.key, values.name);
    Grid grid = Grid::Of(values.indexes, what);
    if (!given_.empty() && grid.sequences != sequences_each_) {
      Fail("{}: expected {} sequences, found {}", what, sequences_each_, grid.sequences);
    }
    sequences_each_ = grid.sequences;
    if (!given_.emplace(node, Given{place, std::move(grid)}).second) Fail("{}: given twice", what);
  }
  if (given_.empty()) Fail("example {}: it has none of the model's inputs", first.key);
}

NodeTimes MinibatchInputs::Times() const {
  NodeTimes times;
  for (const auto& [node, given] : given_) times[node] = given.grid.times;
  return times;
}

void MinibatchInputs::Pack(int node, std::span<const int32_t> times, float* rows) const {
  const size_t place = given_.at(node).place;
  ParallelFor(minibatch_.size(), [&](int64_t example) {
    const kaldi::NodeValues& values = minibatch_[example].values[place];
    const auto* stored = std::get_if<DenseMatrix>(&values.matrix);
    const DenseMatrix expanded = stored != nullptr ? DenseMatrix() : ToDense(values.matrix);
    const DenseMatrix& matrix = stored != nullptr ? *stored : expanded;
    for (int row = 0; row < matrix.rows; ++row) {
      const kaldi::Index& index = values.indexes[row];
      const int64_t frame = PlaceOf(times, index.t);
      if (frame < 0) continue;
      const int64_t sequence = example * sequences_each_ + index.n;
      std::ranges::copy(matrix.Row(row), rows + (frame * sequences() + sequence) * matrix.cols);
    }
  });
}

}  // namespace hone::speech
