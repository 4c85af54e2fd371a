#include "kge/plain_formulas.h"

#include <cmath>
#include <complex>
#include <numeric>

#include "kge/query_index.h"

namespace hone::kge::testing {
namespace {

using enum Scorer;

double Score(const Scene& scene, const Triple& rows) {
  const Architecture& net = scene.net;
  const int d = net.dimension;
  const int h = d / 2;
  const float* s = &scene.model["entities"][rows.subject * d];
  const float* p = &scene.model["relations"][rows.relation * net.relation_width()];
  const float* o = &scene.model["entities"][rows.object * d];
  const auto at = [&](const float* row, int i) { return std::complex<double>(row[i], row[h + i]); };
  const float* core = net.scorer == kTucker ? scene.model["core"].data() : nullptr;
  double sum = 0;
  for (int i = 0; i < net.half_width(); ++i) {
    const double first = s[i];
    if (net.scorer == kComplEx) sum += std::real(at(s, i) * at(p, i) * std::conj(at(o, i)));
    if (net.scorer == kDistMult) sum += first * p[i] * o[i];
    if (net.scorer == kCp) sum += first * p[i] * o[h + i];
    if (net.scorer == kSimplE) sum += (first * p[i] * o[h + i] + s[h + i] * p[h + i] * o[i]) / 2;
    if (net.scorer == kTransE) sum += std::pow(std::abs(first + p[i] - o[i]), net.distance_norm);
    if (net.scorer == kRotatE) {
      const std::complex<double> turned = at(s, i) * std::polar<double>(1, p[i]);
      sum += std::pow(std::abs(turned - at(o, i)), net.distance_norm);
    }
    for (int j = 0; j < d && net.scorer == kRescal; ++j) sum += first * p[i * d + j] * o[j];
    for (int j = 0; core != nullptr && j < d * net.relation_dimension; ++j) {
      sum += first * *core++ * p[j % net.relation_dimension] * o[j / net.relation_dimension];
    }
  }
  return net.is_distance() ? -std::pow(sum, 1.0 / net.distance_norm) : sum;
}

std::vector<double> PlainLabels(std::span<const int32_t> answers, size_t candidates,
                                const ObjectiveOptions& options) {
  const bool is_kl = options.loss == Loss::kKl;
  const bool is_standard = options.smoothing_form == SmoothingForm::kStandard;
  std::vector<double> labels(candidates, (is_standard ? options.smoothing : 1.0) / candidates);
  for (const int32_t answer : answers) {
    labels[answer] += (1.0 - options.smoothing) / (is_kl && is_standard ? answers.size() : 1);
  }
  const double total = is_kl ? std::reduce(labels.begin(), labels.end()) : 1;
  for (double& label : labels) label /= total;
  return labels;
}

}  // namespace

std::vector<double> PlainScores(const Scene& scene, QueryType type, Triple key) {
  const Architecture& net = scene.net;
  const int32_t any_relation = net.relation_rows() - (net.reciprocal ? 2 : 1);
  const Triple any = {net.entity_count, any_relation, net.entity_count + 1};
  if (type.HasWildcard()) key[type.wildcard] = any[type.wildcard];
  std::vector<double> scores;
  for (key[type.target] = 0; key[type.target] < net.CandidatesOf(type); ++key[type.target]) {
    const int32_t reciprocal = key.relation + (type.wildcard == kRelation ? 1 : net.relation_count);
    const bool turns = net.reciprocal && type.target == kSubject;
    scores.push_back(Score(scene, turns ? Triple{key.object, reciprocal, key.subject} : key));
  }
  return scores;
}

double PlainLoss(const Scene& scene, const ObjectiveOptions& options) {
  double sum = 0;
  int64_t examples = 0;
  for (const auto& [type, weight] : options.Types()) {
    const QueryIndex index(type, scene.graph.train);
    for (int64_t row = 0; row < index.size(); ++row, ++examples) {
      const std::vector<double> scores = PlainScores(scene, type, index.keys()[row]);
      const bool is_kl = options.loss == Loss::kKl;
      const std::vector<double> labels = PlainLabels(index.Answers(row), scores.size(), options);
      double partition = 0;
      for (const double score : scores) partition += std::exp(score);
      for (size_t i = 0; i < scores.size(); ++i) {
        const double logit = scores[i] + options.bce_offset;
        if (is_kl && labels[i] == 0) continue;
        sum += weight * (is_kl ? labels[i] * (std::log(labels[i] * partition) - scores[i])
                               : std::log1p(std::exp(logit)) - labels[i] * logit);
      }
    }
  }
  return sum / examples;
}

}  // namespace hone::kge::testing
