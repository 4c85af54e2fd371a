#include "optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "cluster/exchange.h"
#include "compute/map.h"
#include "optim/saved_state.h"
#include "optim/step_scalars.h"

namespace hone {
namespace {

template <class Use>
void WithRule(const OptimizerOptions& options, const Use& use) {
  const Smoothing first(options.beta1.value_or(0));
  const Smoothing second(options.beta2.value_or(0));
  const Smoothing smooth(options.rho.value_or(0));
  switch (options.method) {
    case Method::kSgd:
      return use(SgdRule{});
    case Method::kMomentum:
      return use(MomentumRule{static_cast<float>(*options.momentum), options.momentum_form});
    case Method::kKaldi:
      return *options.momentum > 0 ? use(KaldiRule{Smoothing(*options.momentum)}) : use(SgdRule{});
    case Method::kAdam:
    case Method::kAdamW:
    case Method::kRanger:
      return use(AdamRule{first, second});
    case Method::kRangerLite:
      return use(RangerLiteRule{Smoothing(*options.beta1 * *options.beta1), second});
    case Method::kAdamax:
      return use(AdamaxRule{first, second.keep});
    case Method::kAdaGrad:
      return use(AdaGradRule{});
    case Method::kDecayedAdaGrad:
      return use(DecayedAdaGradRule{smooth});
    case Method::kRmsProp:
      return *options.centered ? use(RmsPropRule<true>{smooth}) : use(RmsPropRule<false>{smooth});
    case Method::kAdaDelta:
      return use(AdaDeltaRule{smooth});
    case Method::kOwlqn:
      Fail("owlqn has no stochastic update");
  }
}

// A CPU thread takes whole rows, so it need not work out for each lane what they share.
template <class Op>
struct ByRows {
  Op op;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& /*team*/, int64_t index) const {
    const int64_t row = op.view.region.Row(index);
    if (row < 0) return 0;
    return cpu::VisitRow<Lane>(typename Op::OfRow(op, row), row, 0, op.view.region.extent.cols);
  }
};

template <class Op>
void RunUpdate(Device& device, const Op& update, double* total) {
  const Extent extent = update.view.region.extent;
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::Map(device, extent, update, total);
  }
  cpu::ForEachRow(extent, ByRows<Op>{update}, total);
}

UpdatePlan FirstPlan(const OptimizerOptions& options) {
  UpdatePlan plan;
  if (options.method == Method::kKaldi) plan.momentum = *options.momentum;
  return plan;
}

std::vector<ChangeGroup> GroupsOf(const Layout& layout) {
  std::vector<ChangeGroup> groups;
  for (const Segment& segment : layout.segments()) {
    const int64_t first = segment.offset / Layout::kBlock;
    if (groups.empty() || !segment.joins_previous) {
      groups.push_back({first, first, segment.max_change});
    }
    groups.back().end_block += Layout::BlocksFor(segment.size);
  }
  return groups;
}

// Slow weights that began outside a clamp would draw the fast ones out of it at every merge.
std::vector<float> Clamped(std::vector<float> weights, const Layout& layout) {
  for (const Segment& segment : layout.segments()) {
    for (float& weight : std::span(weights).subspan(segment.offset, segment.size)) {
      weight = std::clamp(weight, -segment.clamp, segment.clamp);
    }
  }
  return weights;
}

}  // namespace

Optimizer::Optimizer(Device& device, Parameters& parameters, const OptimizerOptions& options,
                     bool skip_non_finite, const std::vector<SparseTable>& tables)
    : device_(device),
      parameters_(parameters),
      options_(options),
      skip_non_finite_(skip_non_finite),
      plan_(device, std::vector{FirstPlan(options)}),
      scalars_(device, 1) {
  const Layout layout = options.Adjust(parameters.layout);
  trained_weights_ = layout.TrainedWeights();
  blocks_ = Buffer<BlockSettings>(device, SettingsOfBlocks(layout));
  WithRule(options, [&]<class Rule>(const Rule& /*rule*/) {
    if (Rule::kSlots > 0) state_ = Buffer<float>(device, Rule::kSlots * layout.size());
  });
  if (options.method == Method::kRanger || options.method == Method::kRangerLite) {
    slow_weights_ = Buffer<float>(device, Clamped(parameters.weights.Download(), layout));
  }
  if (options.method == Method::kRangerLite && *options.weight_decay > 0) {
    mean_square_ = Buffer<float>(device, 1);
  }
  if (options.method == Method::kKaldi &&
      std::ranges::any_of(layout.segments(), [](const Segment& of) { return of.max_change > 0; })) {
    groups_ = Buffer<ChangeGroup>(device, GroupsOf(layout));
    block_factors_ = Buffer<float>(device, layout.blocks());
  }
  ChooseSparse(layout, tables);
  Divide();
}

void Optimizer::ChooseSparse(const Layout& layout, const std::vector<SparseTable>& tables) {
  if (tables.empty() && options_.AsksForSparse()) {
    FailUsage("--sparse-updates has no effect: this model has no table that is updated by rows");
  }
  for (const Segment& segment : layout.segments()) {
    const auto table = std::ranges::find(tables, segment.name, &SparseTable::name);
    if (table != tables.end() && UpdatesSparsely(options_, segment, table->capacity)) {
      sparse_.emplace_back(device_, options_, segment, *table, parameters_.weights, state_);
      tables_.push_back(sparse_.back().region());
    }
  }
}

// Each run of tensors between the tables is a region. The tables come last, since a copy adds the
// new values of another tensor.
void Optimizer::Divide() {
  regions_.clear();
  int64_t end = -1;
  for (const Segment& segment : parameters_.layout.segments()) {
    if (std::ranges::count(tables_, segment.offset, &Region::first) > 0) continue;
    if (segment.offset != end) regions_.push_back({segment.offset, {0, Layout::kBlock}});
    regions_.back().extent.rows += Layout::BlocksFor(segment.size);
    end = regions_.back().Offset(regions_.back().extent.rows, 0);
  }
  regions_.insert(regions_.end(), tables_.begin(), tables_.end());
  std::ranges::stable_partition(regions_, [](const Region& of) { return !of.copied.shared; });
}

Region& Optimizer::TableAt(const Matrix& weights) {
  for (const Segment& segment : parameters_.layout.segments()) {
    const Matrix whole = parameters_.Weights(segment.name);
    if (whole.data != weights.data || whole.rows != weights.rows || whole.cols != weights.cols) {
      continue;
    }
    const auto table = std::ranges::find(tables_, segment.offset, &Region::first);
    return table != tables_.end() ? *table : tables_.emplace_back(Region::Of(segment));
  }
  Fail("a table of {} rows is not a whole tensor of the model", weights.rows);
}

void Optimizer::Gather(const GatheredGradient& gradient) {
  TableAt(gradient.weights).gradient = gradient;
  Divide();
}

void Optimizer::Copy(const WeightCopy& copy) {
  TableAt(copy.weights).copied = copy;
  Divide();
}

void Optimizer::Shard(Exchange& exchange) {
  static_assert(Exchange::kGrain % Layout::kBlock == 0);
  shards_ = &exchange;
  const Share own = exchange.OwnedBy(exchange.ranks().rank(), parameters_.layout.size());
  regions_.clear();
  if (own.count > 0) regions_.push_back({own.first, {own.count / Layout::kBlock, Layout::kBlock}});
}

void Optimizer::SumOverShards(double* value) {
  if (shards_ == nullptr) return;
  shards_->Sum({value, 1});
  shards_->Join();
}

// The gradients that others own are cleared while the weights travel.
void Optimizer::ShareWeights() {
  const int64_t size = parameters_.layout.size();
  const Share own = shards_->OwnedBy(shards_->ranks().rank(), size);
  shards_->CopyFromOwners({parameters_.weights.data(), size});
  device_.Zero(parameters_.gradients.data(), own.first * sizeof(float));
  device_.Zero(parameters_.gradients.data() + own.end(), (size - own.end()) * sizeof(float));
}

void Optimizer::BeginStep(int64_t step, double rate, double gradient_factor) {
  scalars_.SendOne(ScalarsOfStep(options_, step, rate, gradient_factor));
  for (SparseRows& rows : sparse_) rows.BeginStep(step);
}

void Optimizer::CatchUp() {
  for (SparseRows& rows : sparse_) rows.CatchUp(scalars());
}

UpdateView Optimizer::View(const Region& region) const {
  return {
      .region = region,
      .weights = parameters_.weights.data(),
      .gradients = parameters_.gradients.data(),
      .slow_weights = slow_weights_.data(),
      .blocks = blocks_.data(),
      .now = scalars(),
      .plan = plan_.data(),
      .clip_value = *options_.clip_value > 0 ? static_cast<float>(*options_.clip_value) : INFINITY};
}

void Optimizer::Plan(const double* loss) {
  for (const Region& region : regions_) {
    Map(device_, region.extent, GradientSquaresOp{View(region)}, &plan_.data()->gradient_squares);
  }
  SumOverShards(&plan_.data()->gradient_squares);
  ForEach(device_, 1,
          PlanUpdateOp{.plan = plan_.data(),
                       .now = scalars(),
                       .loss = skip_non_finite_ ? loss : nullptr,
                       .clip_norm = static_cast<float>(*options_.clip_norm),
                       .mean_square = mean_square_.data(),
                       .second = Smoothing(options_.beta2.value_or(0)),
                       .trained_weights = trained_weights_});
}

// Kaldi's rule is never sparse, so its one region has a row for every block.
template <class Op>
void Optimizer::UpdateInGroups(const Op& update) {
  const Extent blocks = update.view.region.extent;
  SumRows(device_, blocks, update, block_factors_.data());
  const auto groups = static_cast<int64_t>(groups_.size());
  ForEachRow(device_, {groups, static_cast<int>(blocks.rows / groups)},
             LimitGroupOp{groups_.data(), block_factors_.data()}, &plan_.data()->change_squares);
}

void Optimizer::Update(const double* loss, double* report) {
  if (skip_non_finite_ || *options_.clip_norm > 0 || mean_square_.size() > 0) Plan(loss);
  Apply(report);
  if (shards_ != nullptr) ShareWeights();
  SumOverShards(report);
}

void Optimizer::Apply(double* report) {
  const bool defer = Defers();
  WithRule(options_, [&]<class Rule>(const Rule& rule) {
    for (const Region& region : regions_) {
      const UpdateOp<Rule> update = {
          .view = View(region),
          .rule = rule,
          // A rule without state gets an address that it never reads.
          .state = Rule::kSlots > 0 ? state_.data() : parameters_.weights.data(),
          .slot_distance = parameters_.layout.size(),
          .l2 = static_cast<float>(*options_.l2),
          .weight_decay = static_cast<float>(*options_.weight_decay),
          .defer = defer};
      if constexpr (std::is_same_v<Rule, KaldiRule> || std::is_same_v<Rule, SgdRule>) {
        if (groups_.size() > 0) return UpdateInGroups(update);
      }
      RunUpdate(device_, update, defer ? &plan_.data()->change_squares : report);
    }
  });
  for (SparseRows& rows : sparse_) rows.EndStep(scalars(), plan_.data());
  if (!defer) return;
  SumOverShards(&plan_.data()->change_squares);
  ForEach(device_, 1, PlanChangeOp{plan_.data(), report, static_cast<float>(*options_.max_change)});
  for (const Region& region : regions_) {
    Map(device_, region.extent, ApplyChangeOp{View(region), block_factors_.data()});
  }
}

void Optimizer::Publish() {
  for (SparseRows& rows : sparse_) rows.Publish();
  if (options_.method != Method::kRangerLite) return;
  Settle();
  for (const Segment& segment : parameters_.layout.segments()) {
    // A tensor that the model updates by itself has no slow twin.
    if (segment.rate == 0) continue;
    device_.Copy(parameters_.weights.data() + segment.offset, slow_weights_.data() + segment.offset,
                 segment.size * sizeof(float));
  }
}

void Optimizer::Settle() {
  if (shards_ == nullptr) return;
  const int64_t size = parameters_.layout.size();
  for (const Buffer<float>* slots : {&state_, &slow_weights_}) {
    for (size_t first = 0; first < slots->size(); first += size) {
      shards_->CopyFromOwners({slots->data() + first, size});
    }
  }
  shards_->Join();
}

void Optimizer::List(SavedState& state) {
  const size_t size = parameters_.layout.size();
  for (size_t slot = 0; slot < state_.size() / size; ++slot) {
    state.Add("rule-" + std::to_string(slot), device_, state_.data() + slot * size, size);
  }
  state.Add("slow-weights", device_, slow_weights_);
  state.Add("mean-square", device_, mean_square_);
  for (SparseRows& rows : sparse_) rows.List(state);
}

}  // namespace hone
