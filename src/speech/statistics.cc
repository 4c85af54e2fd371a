#include "speech/statistics.h"

#include <algorithm>

#include "cluster/exchange.h"
#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "optim/saved_state.h"
#include "speech/model_tensors.h"
#include "speech/statistics_kernels.h"

namespace hone::speech {

Statistics::Statistics(Device& device, const kaldi::Network& network, Parameters& parameters,
                       std::optional<float> batch_norm_decay)
    : device_(device) {
  int64_t size = 0;
  for (int place = 0; place < std::ssize(network.components); ++place) {
    const kaldi::Component& component = network.components[place];
    const Matrix total = parameters.Weights(StatisticsName(component));
    if (!total || component.test_mode) continue;
    const bool decays = component.type == kaldi::ComponentType::kBatchNorm;
    entries_.push_back({place, total, size, decays ? batch_norm_decay.value_or(1) : 1});
    size += total.rows * total.cols;
  }
  fresh_ = Buffer<float>(device, size);
  if (!batch_norm_decay) pending_ = Buffer<float>(device, size);
}

Matrix Statistics::Fresh(int component) const {
  const auto entry = std::ranges::find(entries_, component, &Entry::component);
  if (entry == entries_.end()) return {};
  return Matrix::Of(fresh_.data() + entry->offset, entry->total.rows, entry->total.cols);
}

void Statistics::Pool(Exchange& exchange) const {
  if (fresh_.size() == 0) return;
  exchange.Sum({fresh_.data(), std::ssize(fresh_)});
  exchange.Join();
}

void Statistics::Commit(const UpdateOutcome* outcome, bool halve) const {
  for (const Entry& entry : entries_) {
    ForEach(device_, entry.total.cols,
            CommitStatisticsOp{outcome, fresh_.data() + entry.offset,
                               pending_.size() > 0 ? pending_.data() + entry.offset : nullptr,
                               entry.total, halve ? entry.decay / 2 : entry.decay});
  }
}

void Statistics::Zero() const {
  for (const Entry& entry : entries_) Fill(device_, entry.total, 0);
}

void Statistics::List(SavedState& state) const {
  state.Add("pending-statistics", device_, pending_);
}

}  // namespace hone::speech
