#include "optim/sparse_rows.h"

#include <cmath>

#include "base/log.h"
#include "compute/map.h"
#include "optim/saved_state.h"

namespace hone {
namespace {

// A sparse step makes two passes over its rows where a dense one makes one over all.
constexpr int64_t kFewestRowsPerPlace = 4;

// The option that rules out visiting some rows only, or "".
std::string ObstacleToLazy(const OptimizerOptions& options) {
  if (options.method == Method::kRanger || options.method == Method::kRangerLite ||
      options.method == Method::kKaldi) {
    return "--optimizer=" + options.MethodName();
  }
  return *options.max_change > 0 ? "--max-param-change" : "";
}

// What makes the missed steps of a row other than linear in its weights and state, or "".
std::string ObstacleToExact(const OptimizerOptions& options, const Segment& segment) {
  if (options.beta1) return "--optimizer=" + options.MethodName();
  if (options.epsilon && *options.l2 * segment.decay > 0) {
    return "--l2 under --optimizer=" + options.MethodName();
  }
  return std::isfinite(segment.clamp) ? "a clamp on " + segment.name : ObstacleToLazy(options);
}

std::optional<IdleStep> IdleStepOf(const OptimizerOptions& options, const Segment& segment) {
  const IdleStep idle = {
      .rule = {static_cast<float>(options.momentum.value_or(0)), options.momentum_form},
      .state_decay = static_cast<float>(options.rho.value_or(0)),
      .rate = segment.rate,
      .l2 = static_cast<float>(*options.l2) * segment.decay,
      .weight_decay = static_cast<float>(*options.weight_decay) * segment.decay};
  const bool moves = options.momentum || options.rho || idle.l2 > 0 || idle.weight_decay > 0;
  if (!moves || options.sparse == SparseUpdates::kLazy) return std::nullopt;
  return idle;
}

}  // namespace

bool UpdatesSparsely(const OptimizerOptions& options, const Segment& segment, int64_t capacity) {
  const std::string obstacle = ObstacleToExact(options, segment);
  switch (options.sparse) {
    case SparseUpdates::kAuto:
      return obstacle.empty() && Region::Of(segment).extent.rows >= kFewestRowsPerPlace * capacity;
    case SparseUpdates::kExact:
      if (obstacle.empty()) return true;
      FailUsage("--sparse-updates=exact cannot give the dense result with {}; choose off{}",
                obstacle, ObstacleToLazy(options).empty() ? " or lazy" : "");
    case SparseUpdates::kLazy:
      if (const std::string reason = ObstacleToLazy(options); !reason.empty()) {
        FailUsage("--sparse-updates=lazy cannot be combined with {}", reason);
      }
      Log("Updating {} lazily: rows outside a batch stay still, unlike in a dense run",
          segment.name);
      return true;
    case SparseUpdates::kOff:
      break;
  }
  return false;
}

SparseRows::SparseRows(Device& device, const OptimizerOptions& options, const Segment& segment,
                       SparseTable table, const Buffer<float>& weights, const Buffer<float>& state)
    : device_(device),
      table_(std::move(table)),
      whole_(Region::Of(segment)),
      weights_(weights.data()),
      state_(state.data()),
      slot_distance_(weights.size()),
      moving_slots_(options.momentum || options.rho ? state.size() / weights.size() : 0),
      idle_(IdleStepOf(options, segment)),
      owners_(device, whole_.extent.rows),
      distinct_(device, table_.capacity),
      row_phases_(device, whole_.extent.rows),
      place_phases_(device, table_.capacity),
      drifts_(device, std::vector<Drift>(kDriftSteps + 1)) {}

Region SparseRows::region() const {
  return {whole_.first, {table_.capacity, whole_.extent.cols}, distinct_.data()};
}

void SparseRows::Drive(const Region& region, const Buffer<int32_t>& phases, bool keeps_state) {
  if (!idle_) return;
  Map(device_, region.extent,
      CatchUpOp{region, phases.data(), drifts_.data(), weights_, state_, slot_distance_,
                moving_slots_, keeps_state});
}

void SparseRows::BeginStep(int64_t step) {
  if (!idle_ || step == 1 || PhaseOf(step) != 1) return;
  Drive(whole_, row_phases_, false);
  row_phases_.Zero();
  // No step lies between the last phase and the present.
  device_.Copy(drifts_.data(), drifts_.data() + kDriftSteps, sizeof(Drift));
}

void SparseRows::CatchUp(const StepScalars* now) {
  // On a CPU one thread claims, so that the order of the rows, and of sums over them, is fixed.
  const int64_t workers = device_.is_gpu() ? table_.capacity : 1;
  ForEach(device_, workers, ClaimRowsOp{table_.rows, table_.capacity, workers, owners_.data()});
  ForEach(device_, table_.capacity,
          PickRowsOp{table_.rows, owners_.data(), distinct_.data(), row_phases_.data(),
                     place_phases_.data(), now});
  Drive(region(), place_phases_, false);
}

void SparseRows::EndStep(const StepScalars* now, const UpdatePlan* plan) {
  if (idle_) ForEach(device_, drifts_.size(), ExtendDriftsOp{drifts_.data(), *idle_, now, plan});
}

void SparseRows::Publish() { Drive(whole_, row_phases_, true); }

void SparseRows::List(SavedState& state) {
  if (!idle_) return;
  state.Add("row-phases/" + table_.name, device_, row_phases_);
  state.Add("drifts/" + table_.name, device_, drifts_);
}

}  // namespace hone
