#pragma once

#include <string>

#include "kge/query.h"
#include "kge/scorer.h"
#include "nnet/model.h"

namespace hone::kge {

inline constexpr std::string_view kKindName = "kge";

// The tensors of a model with E entities and R relations:
//
//   entities    the E entities; with wildcards, then "any subject" and "any object"
//   relations   the R relations; if reciprocal, then their R reciprocals; with wildcards, then
//               "any relation" and, if reciprocal, its reciprocal
//   core        [dimension^2][relation_dimension], for TuckER
//   convolution.{weight,bias,mean,variance}, projection.{weight,bias,mean,variance}, for ConvE;
//               projection.weight is [dimension][position][channel]
//
// A row of complex numbers has all real parts first. Column 0 of a ConvE entity is its bias.
struct Architecture {
  Scorer scorer = Scorer::kComplEx;
  int dimension = 256;
  int relation_dimension = 64;
  int distance_norm = 1;
  bool convolution_bias = true;
  bool reciprocal = true;
  // These follow from the graph and the query types, so they are not options.
  bool wildcards = false;
  int32_t entity_count = 0;
  int32_t relation_count = 0;

  void Register(OptionSet& options);
  // Call after parsing: refuses what does not fit the scorer.
  void Finish(const OptionSet& options);

  static Architecture FromHeader(const ModelHeader& header, const std::string& file_name);
  ModelHeader ToHeader() const;
  Layout MakeLayout() const;

  std::string ScorerName() const;
  // Throws a UsageError if the scorer cannot answer such queries.
  void CheckCanScore(QueryType type) const;

  int entity_width() const;
  int relation_width() const;
  // Half of an entity's row if the scorer treats it as two halves, and otherwise all of it.
  int half_width() const { return has_halves() ? dimension / 2 : entity_width(); }
  int32_t entity_rows() const { return entity_count + (wildcards ? 2 : 0); }
  int32_t relation_rows() const { return (relation_count + wildcards) * (reciprocal ? 2 : 1); }
  int32_t CandidatesOf(QueryType type) const {
    return type.PredictsRelation() ? relation_count : entity_count;
  }
  RowMap row_map() const { return {entity_count, relation_count, reciprocal}; }
  bool has_complex_entities() const {
    return scorer == Scorer::kComplEx || scorer == Scorer::kRotatE;
  }
  bool has_halves() const {
    return has_complex_entities() || scorer == Scorer::kCp || scorer == Scorer::kSimplE;
  }
  bool is_distance() const { return scorer == Scorer::kTransE || scorer == Scorer::kRotatE; }
  ConvolutionShape convolution() const;
};

}  // namespace hone::kge
