#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kge/encoder.h"
#include "kge/labels.h"
#include "kge/query_list.h"

namespace hone::kge {

enum class Regime { kKvsAll, kOneVsAll };
enum class LabelKind { kSet, kCount };
enum class PenaltyKind { kNone, kLp, kN3 };

struct PenaltyOptions {
  PenaltyKind kind = PenaltyKind::kNone;
  int power = 2;
  bool weighted = false;
  float entities = 0;
  float relations = 0;
  float core = 0;
  // The Lp norms in which rows have length 1; 0 leaves them free.
  int entity_norm = 0;
  int relation_norm = 0;
};

// What is minimised. The members start out plain; kge-train-kvsall sets its own defaults.
struct ObjectiveOptions {
  std::string queries = "sp_,_po";
  Regime regime = Regime::kKvsAll;
  LabelKind labels = LabelKind::kSet;
  bool predict_reciprocals = false;
  Loss loss = Loss::kKl;
  float bce_offset = 0;
  float smoothing = 0;
  SmoothingForm smoothing_form = SmoothingForm::kStandard;
  bool auto_correct = false;
  bool fused_loss = false;
  DropoutRates dropout;
  PenaltyOptions penalty;
  std::optional<int64_t> sub_batch_size;
  ByteSize score_memory = {uint64_t{512} << 20};
  std::optional<ByteSize> index_memory;

  void Register(OptionSet& options);
  // Call after parsing: refuses what is out of range or would not act.
  void Finish(const OptionSet& options, const Architecture& net);
  // Call when `net` has the sizes of the graph, on which the range of LibKGE's smoothing depends.
  void FitSmoothing(const Architecture& net);

  std::vector<WeightedType> Types() const { return ParseQueryTypes(queries); }
  bool HasWildcards() const;
  int32_t CandidateCount(const Architecture& net, bool predicts_relation) const;
  // The settings that shape a run's result, by the names of their options.
  OptionValues Identity(const Architecture& net) const;
};

}  // namespace hone::kge
