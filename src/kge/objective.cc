#include "kge/objective.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "compute/map.h"
#include "kge/loss_kernels.h"

namespace hone::kge {
namespace {

// A list outgrows its usual rows in about one batch of 30,000.
constexpr double kSpareDeviations = 4;

float GradientScale(const Pass& pass, const ObjectiveOptions& options) {
  if (ScoreType(pass) != ElementType::kHalf) return 1;
  const float heaviest = std::ranges::max(options.Types(), {}, &WeightedType::weight).weight;
  return kHalfGradientScale / std::exp2(std::ceil(std::log2(heaviest)));
}

}  // namespace

Objective::Objective(Device& device, const Architecture& net, const Parameters& parameters,
                     const ExampleSet& examples, const ObjectiveOptions& options,
                     int64_t batch_size, bool training)
    : examples_(examples),
      options_(options),
      rows_(PlanRows(examples, std::min(batch_size, examples.size()))),
      lists_(rows_.size()),
      feed_(device.NewFeed(FeedBytes())),
      pass_{device,          net, parameters, training, training ? options.dropout : DropoutRates(),
            &header()->noise},
      gradient_scale_(GradientScale(pass_, options)),
      penalty_(pass_, options.penalty, examples, &header()->factors, gradient_scale_),
      constraints_(pass_, options.penalty) {
  for (size_t group = 0; group < rows_.size(); ++group) {
    const bool table = examples.groups()[group].predicts_relation;
    const int64_t fit = options.sub_batch_size.value_or(QueriesThatFit(
        pass_, table, options.CandidateCount(net, table), options.score_memory.bytes));
    sub_batch_rows_[table] = std::max(sub_batch_rows_[table], std::min(fit, rows_[group].most));
    if (fit < rows_[group].usual) Log("Scoring in sub-batches of {} queries", fit);
  }
  encoder_ = NewEncoder(pass_, std::ranges::max(sub_batch_rows_));
  for (const bool table : {false, true}) {
    if (sub_batch_rows_[table] == 0) continue;
    // Relations are too few for their scores to cost anything.
    const bool fuses = options.fused_loss && !table && ScoreType(pass_) == ElementType::kHalf;
    candidates_[table].emplace(pass_, *encoder_, table, options.CandidateCount(net, table),
                               sub_batch_rows_[table], fuses);
  }
}

std::vector<Objective::GroupRows> Objective::PlanRows(const ExampleSet& examples,
                                                      int64_t batch_size) {
  std::vector<GroupRows> plans;
  for (const ExampleSet::Group& group : examples.groups()) {
    if (examples.examples_are_triples()) {
      const int64_t rows = Padded(batch_size * (group.queries / examples.size()));
      plans.push_back({rows, rows});
      continue;
    }
    const double share = static_cast<double>(group.queries) / examples.size();
    const double mean = batch_size * share;
    const int64_t usual =
        Padded(std::ceil(mean + kSpareDeviations * std::sqrt(mean * (1 - share))));
    const int64_t most = Padded(std::min(batch_size, group.queries));
    plans.push_back({std::min(usual, most), most});
  }
  return plans;
}

std::vector<WeightCopy> Objective::HandOverCopies() {
  std::vector<WeightCopy> copies;
  const auto offer = [&](std::optional<Candidates>& candidates, const Table& table, int norm) {
    // Rows are normalised after the update.
    if (!candidates || norm != 0) return;
    if (const auto copy = candidates->HandOverCopy(table.weights)) copies.push_back(*copy);
  };
  offer(candidates_[0], pass_.entities(), options_.penalty.entity_norm);
  offer(candidates_[1], pass_.relations(), options_.penalty.relation_norm);
  return copies;
}

size_t Objective::FeedBytes() const {
  size_t words = rows_.size();
  for (const GroupRows& rows : rows_) words += rows.most;
  return sizeof(BatchHeader) + words * sizeof(int32_t);
}

const Objective::BatchHeader* Objective::header() const {
  return static_cast<const BatchHeader*>(feed_->device_data());
}

uint64_t Objective::Send(std::span<const int32_t> batch, Share share, uint64_t noise) {
  for (std::vector<int32_t>& list : lists_) list.clear();
  for (const int32_t example : batch.subspan(share.first, share.count))
    examples_.ListQueries(example, lists_);
  const auto size = static_cast<float>(batch.size());
  const float triples = penalty_.counts_triples() ? examples_.CountTriples(batch) : 1;

  auto* const header = static_cast<BatchHeader*>(feed_->Acquire());
  *header = {noise, {static_cast<float>(share.count), size / triples}};
  auto* const lengths = reinterpret_cast<int32_t*>(header + 1);
  int32_t* ids = lengths + rows_.size();
  bool is_usual = true;
  for (size_t group = 0; group < rows_.size(); ++group) {
    lengths[group] = lists_[group].size();
    is_usual &= lengths[group] <= rows_[group].usual;
  }
  for (size_t group = 0; group < rows_.size(); ++group) {
    GroupRows& rows = rows_[group];
    // A CPU replays nothing, so it needs no padding.
    rows.padded = !pass_.device.is_gpu() ? lengths[group] : is_usual ? rows.usual : rows.most;
    std::ranges::copy(lists_[group], ids);
    ids += rows.padded;
  }
  feed_->Send(sizeof(BatchHeader) + (ids - lengths) * sizeof(int32_t));
  return is_usual ? 0 : 1;
}

void Objective::Run(double* metrics) {
  const auto* const lengths = reinterpret_cast<const int32_t*>(header() + 1);
  const int32_t* ids = lengths + rows_.size();
  std::array<bool, 2> prepared = {};
  encoder_->Prepare();
  for (size_t group = 0; group < rows_.size(); ++group) {
    const bool table = examples_.groups()[group].predicts_relation;
    const int64_t rows = rows_[group].padded;
    if (rows == 0) continue;
    if (!std::exchange(prepared[table], true)) candidates_[table]->Prepare();
    for (int64_t first = 0; first < rows; first += sub_batch_rows_[table]) {
      const int64_t count = std::min(sub_batch_rows_[table], rows - first);
      RunBlock({examples_.queries(), count, ids, lengths + group, first}, *candidates_[table],
               metrics);
    }
    ids += rows;
  }
  if (pass_.training) {
    for (const bool table : {false, true}) {
      if (prepared[table]) candidates_[table]->CollectGradients();
    }
    encoder_->CollectGradients();
  }
  penalty_.Add(metrics);
}

void Objective::RunBlock(const QueryBlock& block, Candidates& candidates, double* loss) {
  const LossOp op = {block,
                     examples_.labels(),
                     candidates.Scores(block.rows),
                     candidates.count(),
                     options_.loss,
                     options_.smoothing_form,
                     options_.smoothing,
                     options_.bce_offset,
                     gradient_scale_};
  if (candidates.fuses()) {
    candidates.RunFused(op, loss);
  } else {
    candidates.Score(block);
    ForEachRow(pass_.device, {block.rows, op.scores.cols}, op, loss);
    if (pass_.training) candidates.Backward(block);
  }
  penalty_.Count(block);
}

}  // namespace hone::kge
