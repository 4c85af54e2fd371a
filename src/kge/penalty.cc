#include "kge/penalty.h"

#include <algorithm>

#include "compute/map.h"
#include "kge/penalty_kernels.h"

namespace hone::kge {
namespace {

// Most queries have a handful of answers, so the smallest team will do.
constexpr int kUsualAnswers = 32;

// Its terms sum to |x|^power.
PowerOp PlainPowers(const Matrix& weights, int power) {
  return {{weights}, weights.cols, power, static_cast<float>(power)};
}

}  // namespace

Penalty::Penalty(const Pass& pass, const PenaltyOptions& options, const ExampleSet& examples,
                 const PenaltyFactors* factors, float gradient_scale)
    : pass_(pass),
      options_(options),
      examples_(examples),
      factors_(factors),
      gradient_scale_(gradient_scale),
      sum_(pass.device, 1),
      core_powers_(pass.device, 1),
      core_factor_(pass.device, 1) {
  if (options.kind == PenaltyKind::kNone) options_ = {};
  if (options.kind == PenaltyKind::kN3) options_.power = 3;
  if (options_.weighted && options_.entities + options_.relations > 0) {
    uses_ = Buffer<uint64_t>(pass.device, pass.net.entity_rows() + pass.net.relation_rows());
  }
}

void Penalty::Count(const QueryBlock& block) const {
  if (!counts_triples()) return;
  ForEachRow(pass_.device, {block.rows, kUsualAnswers},
             CountUsesOp{block, examples_.labels(), pass_.net.row_map(), examples_.triples(),
                         examples_.size(), uses_.data(), uses_.data() + pass_.net.entity_rows()});
}

void Penalty::Add(double* metrics) const {
  if (options_.entities + options_.relations + options_.core == 0) return;
  const Architecture& net = pass_.net;
  // A triple has two entities, for which the unweighted form makes up.
  AddTable("entities", net.has_complex_entities(), options_.entities * (options_.weighted ? 1 : 2),
           uses_.data());
  AddTable("relations", net.scorer == Scorer::kComplEx, options_.relations,
           counts_triples() ? uses_.data() + net.entity_rows() : nullptr);
  if (options_.core > 0) AddCore();
  if (counts_triples()) uses_.Zero();
  ForEach(pass_.device, 1, ReportPenaltyOp{sum_.data(), metrics});
}

void Penalty::AddTable(std::string_view name, bool is_complex, float weight,
                       const uint64_t* uses) const {
  if (weight == 0) return;
  const Table table = pass_.TableOf(name);
  const int half = table.weights.cols / (is_complex && options_.kind == PenaltyKind::kN3 ? 2 : 1);
  const float* factor = uses == nullptr ? &factors_->examples : &factors_->examples_per_triple;
  Map(pass_.device, {table.weights.rows, half},
      PowerOp{table, half, options_.power, weight, gradient_scale_, factor, uses}, sum_.data());
}

void Penalty::AddCore() const {
  const Table core = pass_.TableOf("core");
  const Extent extent = {core.weights.rows, core.weights.cols};
  Map(pass_.device, extent, PlainPowers(core.weights, options_.power), core_powers_.data());
  ForEach(pass_.device, 1,
          CoreNormOp{core_powers_.data(), options_.power, options_.core, &factors_->examples,
                     core_factor_.data()},
          sum_.data());
  if (!core.gradients) return;
  Map(pass_.device, extent,
      PowerOp{core, extent.cols, options_.power, options_.core, gradient_scale_,
              core_factor_.data()});
}

Constraints::Constraints(const Pass& pass, const PenaltyOptions& options)
    : pass_(pass), options_(options) {
  if (options.entity_norm + options.relation_norm == 0) return;
  sums_ = Buffer<float>(pass.device, std::max(pass.net.entity_rows(), pass.net.relation_rows()));
}

void Constraints::Restore() const {
  Normalize("entities", options_.entity_norm);
  Normalize("relations", options_.relation_norm);
  if (pass_.net.scorer != Scorer::kRotatE) return;
  const Matrix angles = pass_.parameters.Weights("relations");
  ForEach(pass_.device, angles.rows * angles.cols, WrapAnglesOp{angles.FloatRow(0)});
}

void Constraints::Normalize(std::string_view name, int power) const {
  if (power == 0) return;
  const Matrix table = pass_.parameters.Weights(name);
  const Extent extent = {table.rows, table.cols};
  SumRows(pass_.device, extent, PlainPowers(table, power), sums_.data());
  Map(pass_.device, extent, NormalizeRowsOp{table, sums_.data(), power});
}

}  // namespace hone::kge
