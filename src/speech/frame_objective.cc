#include "speech/frame_objective.h"

#include <array>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "compute/map.h"
#include "speech/grid.h"
#include "speech/objective_kernels.h"

namespace hone::speech {
namespace {

using Entry = SparseMatrix::Entry;

constexpr int kLoss = 0;
constexpr int kAccuracy = 1;

// Calls visit(row, entries) for each row. `whole` asks for an entry in every column.
template <class Visit>
void ForEachTargetRow(const AnyMatrix& matrix, bool whole, const Visit& visit) {
  if (const auto* sparse = std::get_if<SparseMatrix>(&matrix); sparse != nullptr && !whole) {
    const Entry* entries = sparse->entries.data();
    for (int row = 0; row < sparse->rows; ++row) {
      visit(row, std::span(entries + sparse->row_begin[row], entries + sparse->row_begin[row + 1]));
    }
    return;
  }
  const DenseMatrix dense = ToDense(matrix);
  std::vector<Entry> entries;
  for (int row = 0; row < dense.rows; ++row) {
    entries.clear();
    for (int col = 0; const float value : dense.Row(row)) {
      if (whole || value != 0) entries.push_back({col, value});
      ++col;
    }
    visit(row, std::span<const Entry>(entries));
  }
}

}  // namespace

// Those of one output node.
class FrameObjective::Targets {
 public:
  Targets(Device& device, const kaldi::Node& node) : device_(device), node_(node) {}

  // Takes values[place] of every example.
  void Load(const kaldi::Minibatch& minibatch, size_t place, Request& request) {
    const kaldi::Example& first = minibatch.front();
    Grid grid =
        Grid::Of(first.values[place].indexes, fmt::format("example {}, {}", first.key, node_.name));
    const int64_t each = grid.sequences;
    const int64_t sequences = each * std::ssize(minibatch);
    rows_.resize(sequences * grid.times.size());
    entries_.clear();
    for (int64_t before = 0; const kaldi::Example& example : minibatch) {
      const kaldi::NodeValues& values = example.values[place];
      CheckWidth(example, values);
      ForEachTargetRow(values.matrix, node_.quadratic, [&](int row, std::span<const Entry> some) {
        const kaldi::Index index = values.indexes[row];
        TargetRow& packed = rows_[grid.FrameOf(index.t) * sequences + before + index.n];
        packed = Append(example, some);
        request.frames += packed.weight;
      });
      before += each;
    }
    Send();
    const std::array<size_t, 3> shape = {row_room_, entry_room_, rows_.size()};
    request.shape = HashBytes(shape.data(), sizeof(shape), request.shape);
    request.outputs.push_back({node_.name, std::move(grid.times)});
  }

  void Run(const Matrix& output, const Matrix& gradient, double* sums) {
    const TargetRow* rows = row_feed_->device_data();
    if (gradient) device_.Zero(gradient.data, gradient.rows * gradient.cols * sizeof(float));
    ForEach(device_, output.rows,
            FrameLossOp{output, gradient, rows, entry_feed_->device_data(), node_.quadratic},
            sums + kLoss);
    SumRows(device_, {output.rows, output.cols}, RivalsOp{output, rows}, rivals_.data());
    ForEach(device_, output.rows, CorrectWeightOp{rivals_.data(), rows}, sums + kAccuracy);
  }

 private:
  void CheckWidth(const kaldi::Example& example, const kaldi::NodeValues& values) const {
    if (ColsOf(values.matrix) == node_.dim) return;
    Fail("example {}: expected targets of width {} for {}, found {}", example.key, node_.dim,
         node_.name, ColsOf(values.matrix));
  }

  TargetRow Append(const kaldi::Example& example, std::span<const Entry> targets) {
    const auto begin = static_cast<int32_t>(entries_.size());
    TargetRow row = {begin, begin + static_cast<int32_t>(targets.size()), 0, 0};
    float largest = -INFINITY;
    for (const Entry& target : targets) {
      entries_.push_back(target);
      row.weight += target.value;
      if (target.value <= largest) continue;
      largest = target.value;
      row.best = target.col;
    }
    if (!std::isfinite(row.weight)) {
      Fail("example {}: expected finite targets for {}, found a sum of {}", example.key, node_.name,
           row.weight);
    }
    if (node_.quadratic) row.weight = 1;
    return row;
  }

  void Send() {
    // With room to spare, since new buffers void the captured steps.
    if (rows_.size() > row_room_ || entries_.size() > entry_room_) {
      row_room_ = std::max(row_room_, 2 * rows_.size());
      entry_room_ = std::max({entry_room_, 2 * entries_.size(), row_room_});
      row_feed_.emplace(device_, row_room_);
      entry_feed_.emplace(device_, entry_room_);
      rivals_ = Buffer<float>(device_, row_room_);
    }
    std::ranges::copy(rows_, row_feed_->Acquire().begin());
    row_feed_->Send(rows_.size());
    std::ranges::copy(entries_, entry_feed_->Acquire().begin());
    entry_feed_->Send(entries_.size());
  }

  Device& device_;
  const kaldi::Node& node_;
  std::vector<TargetRow> rows_;
  std::vector<Entry> entries_;
  size_t row_room_ = 0;
  size_t entry_room_ = 0;
  std::optional<Feed<TargetRow>> row_feed_;
  std::optional<Feed<Entry>> entry_feed_;
  Buffer<float> rivals_;
};

FrameObjective::FrameObjective(Device& device, const kaldi::Network& description)
    : device_(device), description_(description) {}

FrameObjective::~FrameObjective() = default;

std::vector<std::string> FrameObjective::metrics() const {
  return {"loss/overall loss", "accuracy/accuracy"};
}

Request FrameObjective::Load(const kaldi::Minibatch& minibatch) {
  const kaldi::Example& first = minibatch.front();
  Request request;
  loaded_.clear();
  for (size_t place = 0; place < first.values.size(); ++place) {
    const int node = description_.FindNode(first.values[place].name);
    if (node < 0 || description_.nodes[node].kind != kaldi::Node::Kind::kOutput) continue;
    std::unique_ptr<Targets>& targets = targets_[node];
    if (!targets) targets = std::make_unique<Targets>(device_, description_.nodes[node]);
    targets->Load(minibatch, place, request);
    loaded_.push_back(targets.get());
  }
  if (loaded_.empty()) {
    Fail("example {}: expected targets for an output of the model, found {}", first.key,
         first.supervision.empty() ? "none" : "lattices, which the discriminative tools take");
  }
  return request;
}

void FrameObjective::Run(const Network& network, bool with_gradients, double* sums) {
  for (int output = 0; Targets * targets : loaded_) {
    targets->Run(network.Output(output), with_gradients ? network.OutputGradient(output) : Matrix(),
                 sums);
    ++output;
  }
}

void CountTargets(const kaldi::Minibatch& minibatch, std::string_view output,
                  std::span<double> counts) {
  for (const kaldi::Example& example : minibatch) {
    for (const kaldi::NodeValues& values : example.values) {
      if (values.name != output) continue;
      ForEachTargetRow(values.matrix, false, [&](int /*row*/, std::span<const Entry> targets) {
        for (const Entry& target : targets) counts[target.col] += std::max(target.value, 0.0F);
      });
    }
  }
}

}  // namespace hone::speech
