#pragma once

#include <cstdint>
#include <vector>

#include "io/kaldi_stream.h"
#include "kaldi/topology.h"

namespace hone::kaldi {

// What gives a transition-id its phone and its pdf. Ids count from 1; 0 is epsilon.
class TransitionModel {
 public:
  static TransitionModel Read(KaldiReader& reader);
  void Write(KaldiWriter& writer) const;

  // The largest id.
  int transition_ids() const { return static_cast<int>(pdfs_.size()) - 1; }
  int pdf_count() const { return pdf_count_; }
  int32_t PdfOf(int32_t id) const { return pdfs_[id]; }
  int32_t PhoneOf(int32_t id) const { return phones_of_ids_[id]; }
  // Those of the topology, ascending.
  const std::vector<int32_t>& phones() const { return topology_.phones; }

 private:
  struct Tuple {
    int32_t phone;
    int32_t state;
    int32_t forward_pdf;
    int32_t self_loop_pdf;
  };

  void NumberTransitions(const KaldiReader& reader);

  Topology topology_;
  std::vector<Tuple> tuples_;
  std::vector<float> log_probabilities_;
  std::vector<int32_t> pdfs_;
  std::vector<int32_t> phones_of_ids_;
  int pdf_count_ = 0;
};

}  // namespace hone::kaldi
