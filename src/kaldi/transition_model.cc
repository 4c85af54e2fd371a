#include "kaldi/transition_model.h"

#include <algorithm>

#include "base/error.h"
#include "io/kaldi_matrix.h"

namespace hone::kaldi {

TransitionModel TransitionModel::Read(KaldiReader& reader) {
  TransitionModel model;
  reader.Expect("<TransitionModel>");
  model.topology_ = Topology::Read(reader);
  const bool two_pdfs = model.topology_.HasTwoPdfs();
  reader.Expect(two_pdfs ? "<Tuples>" : "<Triples>");
  for (int32_t left = reader.Count(); left > 0; --left) {
    Tuple tuple = {reader.Count(), reader.Count(), reader.Count(), 0};
    tuple.self_loop_pdf = two_pdfs ? reader.Count() : tuple.forward_pdf;
    model.tuples_.push_back(tuple);
  }
  reader.Expect(two_pdfs ? "</Tuples>" : "</Triples>");
  reader.Expect("<LogProbs>");
  model.log_probabilities_ = ReadVector(reader);
  reader.Expect("</LogProbs>");
  reader.Expect("</TransitionModel>");
  model.NumberTransitions(reader);
  return model;
}

void TransitionModel::NumberTransitions(const KaldiReader& reader) {
  pdfs_ = {-1};
  phones_of_ids_ = {0};
  for (const Tuple& tuple : tuples_) {
    const Topology::State* state = topology_.Find(tuple.phone, tuple.state);
    if (state == nullptr) {
      reader.Fail(fmt::format("expected a state of the topology, found state {} of phone {}",
                              tuple.state, tuple.phone));
    }
    const int32_t top_pdf = std::max(tuple.forward_pdf, tuple.self_loop_pdf);
    if (top_pdf == INT32_MAX) reader.Fail(fmt::format("expected a pdf, found {}", top_pdf));
    pdf_count_ = std::max(pdf_count_, top_pdf + 1);
    for (const Topology::Transition& transition : state->transitions) {
      pdfs_.push_back(transition.next == tuple.state ? tuple.self_loop_pdf : tuple.forward_pdf);
      phones_of_ids_.push_back(tuple.phone);
    }
    if (pdfs_.size() > log_probabilities_.size()) break;
  }
  if (pdfs_.size() != log_probabilities_.size()) {
    reader.Fail(fmt::format("expected a log-probability for each transition, found {}, too {}",
                            log_probabilities_.size(),
                            pdfs_.size() > log_probabilities_.size() ? "few" : "many"));
  }
}

void TransitionModel::Write(KaldiWriter& writer) const {
  const auto line = [&](std::string_view token) {
    writer.Token(token);
    writer.EndLine();
  };
  line("<TransitionModel>");
  topology_.Write(writer);
  const bool two_pdfs = topology_.HasTwoPdfs();
  writer.Token(two_pdfs ? "<Tuples>" : "<Triples>");
  writer.Int(tuples_.size());
  writer.EndLine();
  for (const Tuple& tuple : tuples_) {
    for (const int32_t value : {tuple.phone, tuple.state, tuple.forward_pdf}) writer.Int(value);
    if (two_pdfs) writer.Int(tuple.self_loop_pdf);
    writer.EndLine();
  }
  line(two_pdfs ? "</Tuples>" : "</Triples>");
  line("<LogProbs>");
  WriteVector(writer, log_probabilities_);
  line("</LogProbs>");
  line("</TransitionModel>");
}

}  // namespace hone::kaldi
