#pragma once

#include <cstdint>
#include <vector>

#include "speech/lattice_survey.h"
#include "speech/packed_lattices.h"
#include "speech/sequence_criterion.h"

namespace hone::speech {

// Turns minibatches into PackedLattices, in parallel over their sequences.
class LatticePacker {
 public:
  // Fails if a silence phone is not among the model's.
  LatticePacker(const kaldi::TransitionModel& transitions, const SequenceOptions& options);

  // Checks supervision[place] of every example, which must live until Pack has returned.
  PackedSizes Survey(const kaldi::Minibatch& minibatch, int place);
  // Fills the Bytes() of what was surveyed last.
  void Pack(void* block) const;

 private:
  struct Label {
    int32_t pdf = kNoPdf;
    int32_t phone = 0;
    bool is_silence = false;
  };

  // A piece, and where it goes.
  struct Job {
    const kaldi::Supervision* supervision;
    const LatticeSurvey* survey;
    LatticeSurvey::Piece piece;
    int32_t first_sequence;
    int32_t first_state;
    int32_t first_arc;
  };

  class PieceWriter;

  void AddJobs(const kaldi::Example& example, int place, const LatticeSurvey& survey);
  bool IsMarked(const Label& label, const Label& reference) const;

  SequenceOptions options_;
  int pdf_count_;
  // By transition-id.
  std::vector<Label> labels_;
  std::vector<LatticeSurvey> surveys_;
  std::vector<Job> jobs_;
  PackedSizes sizes_;
};

}  // namespace hone::speech
