#include "speech/lattice_survey.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace hone::speech {
namespace {

class Surveyor {
 public:
  Surveyor(const kaldi::Supervision& supervision, const std::string& key, int32_t largest_id)
      : supervision_(supervision),
        lattice_(supervision.lattice),
        key_(key),
        largest_id_(largest_id),
        length_(int64_t{supervision.sequences} * supervision.frames) {}

  LatticeSurvey Run() {
    CheckReference();
    if (lattice_.start != 0 || lattice_.states() == 0) {
      Fail("{}: expected a lattice that starts at state 0, found {}", Where(),
           lattice_.start < 0 ? "an empty one" : fmt::format("state {}", lattice_.start));
    }
    survey_.places.resize(lattice_.states());
    survey_.places[0].time = 0;
    for (int32_t state = 0; state < lattice_.states(); ++state) {
      if (survey_.places[state].time == LatticeSurvey::kUnreached) continue;
      if (IsJoint(state)) EndPiece(state);
      FollowArcs(state);
      if (IsFinal(lattice_.finals[state])) CountFinal(state);
    }
    if (latest_ != length_) FailLength(latest_);
    EndPiece(lattice_.states());
    return std::move(survey_);
  }

 private:
  std::string Where() const {
    return fmt::format("example {}, output '{}'", key_, supervision_.name);
  }

  [[noreturn]] void FailLength(int32_t found) const {
    Fail("{}: expected a lattice of {} frames, found {}", Where(), length_, found);
  }

  void CheckReference() const {
    const std::vector<int32_t>& alignment = supervision_.alignment;
    if (supervision_.sequences < 1 || supervision_.frames < 1 || std::ssize(alignment) != length_) {
      Fail("{}: expected an alignment of {} sequences of {} frames, and not empty, found {} frames",
           Where(), supervision_.sequences, supervision_.frames, alignment.size());
    }
    const int64_t weights = std::ssize(supervision_.derivative_weights);
    if (weights != 0 && weights != length_) {
      Fail("{}: expected {} derivative weights, found {}", Where(), length_, weights);
    }
    for (int64_t time = 0; time < length_; ++time) {
      if (alignment[time] >= 1 && alignment[time] <= largest_id_) continue;
      Fail("{}, frame {} of the alignment: expected a transition-id from 1 to {}, found {}",
           Where(), time, largest_id_, alignment[time]);
    }
  }

  // No arc passes over a joint, and no dead end before it runs on into the next sequence.
  bool IsJoint(int32_t state) const {
    return farthest_ == state && survey_.places[state].time == latest_ && latest_ < length_ &&
           latest_ > piece_.first_sequence * supervision_.frames &&
           latest_ % supervision_.frames == 0;
  }

  void EndPiece(int32_t end) {
    const int32_t next_sequence = latest_ / supervision_.frames;
    piece_.end = end;
    piece_.sequences = next_sequence - piece_.first_sequence;
    survey_.pieces.push_back(piece_);
    piece_ = {.start = end, .first_sequence = next_sequence};
    if (end < lattice_.states()) survey_.places[end].depth = 0;
  }

  void FollowArcs(int32_t state) {
    const LatticeSurvey::Place from = survey_.places[state];
    const std::span<const kaldi::Arc> arcs = lattice_.ArcsOf(state);
    for (const kaldi::Arc& arc : arcs) {
      CheckArc(state, arc);
      LatticeSurvey::Place& to = survey_.places[arc.next];
      const int32_t time = from.time + (arc.transition_id != 0 ? 1 : 0);
      // One test that never holds, where two would each be a coin toss for the branch predictor.
      if (std::min<uint32_t>(to.time - LatticeSurvey::kUnreached, to.time ^ time) != 0) {
        Fail(
            "{}: expected all paths to lattice state {} to be equally long, found {} and {} frames",
            Where(), arc.next, to.time, time);
      }
      to.time = time;
      if (arc.transition_id == 0) to.depth = std::max(to.depth, from.depth + 1);
      latest_ = std::max(latest_, time);
      farthest_ = std::max(farthest_, arc.next);
    }
    piece_.states += 1;
    piece_.arcs += static_cast<int32_t>(arcs.size());
  }

  void CheckArc(int32_t state, const kaldi::Arc& arc) const {
    if (arc.transition_id < 0 || arc.transition_id > largest_id_) {
      Fail("{}, lattice state {}: expected a transition-id from 0 to {}, found {}", Where(), state,
           largest_id_, arc.transition_id);
    }
    if (arc.next <= state || arc.next >= lattice_.states()) {
      Fail("{}, lattice state {}: expected an arc to a later one of the {} states, found {}",
           Where(), state, lattice_.states(), arc.next);
    }
    CheckCost(state, KeptCost(arc));
  }

  void CheckCost(int32_t state, float cost) const {
    if (!std::isfinite(cost)) {
      Fail("{}, lattice state {}: expected a finite cost, found {}", Where(), state, cost);
    }
  }

  void CountFinal(int32_t state) {
    CheckCost(state, lattice_.finals[state].graph);
    if (survey_.places[state].time != length_) FailLength(survey_.places[state].time);
    piece_.arcs += 1;
  }

  const kaldi::Supervision& supervision_;
  const kaldi::Lattice& lattice_;
  const std::string& key_;
  int32_t largest_id_;
  int64_t length_;
  LatticeSurvey survey_;
  LatticeSurvey::Piece piece_;
  // The largest time and the largest state that an arc has led to.
  int32_t latest_ = 0;
  int32_t farthest_ = 0;
};

}  // namespace

LatticeSurvey LatticeSurvey::Of(const kaldi::Supervision& supervision, const std::string& key,
                                int32_t largest_id) {
  return Surveyor(supervision, key, largest_id).Run();
}

}  // namespace hone::speech
