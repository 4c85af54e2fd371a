#include "speech/lattice_packer.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/threads.h"

namespace hone::speech {

// Times count from the piece's start, and so do states of the lattice where they index a vector.
class LatticePacker::PieceWriter {
 public:
  PieceWriter(const LatticePacker& packer, const Job& job, const PackedLattices& out)
      : packer_(packer),
        job_(job),
        piece_(job.piece),
        supervision_(*job.supervision),
        out_(out),
        first_time_(piece_.first_sequence * supervision_.frames),
        length_(piece_.sequences * supervision_.frames),
        last_state_(job.first_state + piece_.states - 1),
        chain_heads_(packer.pdf_count_, kNoArc),
        next_arc_(job.first_arc) {}

  void Write() {
    CountLevels();
    SortStates();
    std::fill_n(out_.incoming_begin + job_.first_state, piece_.states + 1, 0);
    for (int32_t time = 0; time < length_; ++time) WriteFrame(time);
    out_.outgoing_begin[last_state_] = out_.outgoing_begin[last_state_ + 1] = next_arc_;
    ListIncoming();
    std::fill_n(out_.pieces + job_.first_sequence, piece_.sequences, PackedPiece());
    out_.pieces[job_.first_sequence] = {job_.first_state, last_state_, first_level_.back() + 1};
  }

 private:
  template <class Visit>
  void ForEachReachedState(const Visit& visit) const {
    for (int32_t state = piece_.start; state < piece_.end; ++state) {
      const LatticeSurvey::Place place = job_.survey->places[state];
      if (place.time != LatticeSurvey::kUnreached)
        visit(state, place.time - first_time_, place.depth);
    }
  }

  void CountLevels() {
    first_level_.assign(length_ + 2, 0);
    ForEachReachedState([&](int32_t /*state*/, int32_t time, int32_t depth) {
      first_level_[time + 1] = std::max(first_level_[time + 1], depth + 1);
    });
    std::partial_sum(first_level_.begin(), first_level_.end(), first_level_.begin());
  }

  // A counting sort, which fills each level from its end. The end state has a level to itself.
  void SortStates() {
    const int32_t last_level = first_level_.back();
    int32_t* const begin = out_.level_begin + job_.first_state;
    std::fill_n(begin, last_level + 1, 0);
    begin[0] = job_.first_state;
    ForEachReachedState([&](int32_t /*state*/, int32_t time, int32_t depth) {
      ++begin[first_level_[time] + depth];
    });
    std::partial_sum(begin, begin + last_level + 1, begin);
    begin[last_level + 1] = last_state_ + 1;

    packed_state_.resize(piece_.end - piece_.start + 1);
    original_state_.resize(piece_.states);
    ForEachReachedState([&](int32_t state, int32_t time, int32_t depth) {
      const int32_t packed = --begin[first_level_[time] + depth];
      packed_state_[state - piece_.start] = packed;
      original_state_[packed - job_.first_state] = state;
    });
    packed_state_.back() = last_state_;
  }

  int32_t FirstStateAt(int32_t time) const {
    return out_.level_begin[job_.first_state + first_level_[time]];
  }

  void WriteFrame(int32_t time) {
    const Label reference = packer_.labels_[supervision_.alignment[first_time_ + time]];
    frame_first_arc_ = next_arc_;
    const int32_t end = time + 1 < length_ ? FirstStateAt(time + 1) : last_state_;
    for (int32_t state = FirstStateAt(time); state < end; ++state) WriteState(state, reference);
    out_.frames[out_.RowAt(job_.first_sequence * supervision_.frames + time)] = {
        .first_arc = frame_first_arc_,
        .end_arc = next_arc_,
        .piece = job_.first_sequence,
        .reference_pdf = reference.pdf,
        .reference_arc = TakeChain(reference.pdf),
        .weight = supervision_.weight,
        .gradient_weight = supervision_.weight * DerivativeWeight(first_time_ + time)};
  }

  float DerivativeWeight(int32_t time) const {
    const std::vector<float>& weights = supervision_.derivative_weights;
    if (weights.empty() || !packer_.options_.apply_derivative_weights) return 1;
    return weights[time % supervision_.frames * supervision_.sequences +
                   time / supervision_.frames];
  }

  void WriteState(int32_t state, const Label& reference) {
    const int32_t original = original_state_[state - job_.first_state];
    out_.outgoing_begin[state] = next_arc_;
    for (const kaldi::Arc& arc : supervision_.lattice.ArcsOf(original)) {
      const int32_t target = packed_state_[arc.next - piece_.start];
      if (arc.transition_id == 0) {
        WriteEpsilon(state, target, KeptCost(arc));
        continue;
      }
      const Label& label = packer_.labels_[arc.transition_id];
      const int32_t chain = TakeChain(label.pdf);
      chain_heads_[label.pdf] = next_arc_;
      WriteArc({state, target, KeptCost(arc), chain, label.pdf, true,
                packer_.IsMarked(label, reference)});
    }
    const kaldi::Costs& final_costs = supervision_.lattice.finals[original];
    if (IsFinal(final_costs)) WriteEpsilon(state, last_state_, final_costs.graph);
  }

  // The head of this frame's chain for a pdf, which from now on is reached in another way.
  int32_t TakeChain(int32_t pdf) {
    const int32_t head = chain_heads_[pdf];
    if (head < frame_first_arc_) return kNoArc;
    out_.arcs[head].heads_chain = false;
    return head;
  }

  void WriteEpsilon(int32_t source, int32_t target, float cost) {
    WriteArc({source, target, cost, kNoArc, kNoPdf, false, false});
  }

  void WriteArc(const PackedArc& arc) {
    out_.arcs[next_arc_++] = arc;
    ++out_.incoming_begin[arc.target];
  }

  void ListIncoming() const {
    int32_t* const begin = out_.incoming_begin + job_.first_state;
    begin[0] = job_.first_arc;
    std::partial_sum(begin, begin + piece_.states + 1, begin);
    for (int32_t arc = next_arc_ - 1; arc >= job_.first_arc; --arc) {
      out_.incoming[--out_.incoming_begin[out_.arcs[arc].target]] = arc;
    }
  }

  const LatticePacker& packer_;
  const Job& job_;
  const LatticeSurvey::Piece piece_;
  const kaldi::Supervision& supervision_;
  const PackedLattices out_;
  const int32_t first_time_;
  const int32_t length_;
  const int32_t last_state_;
  // By time; the last entry is the end state's.
  std::vector<int32_t> first_level_;
  std::vector<int32_t> packed_state_;
  std::vector<int32_t> original_state_;
  // By pdf: the latest arc that has it.
  std::vector<int32_t> chain_heads_;
  int32_t frame_first_arc_ = 0;
  int32_t next_arc_;
};

LatticePacker::LatticePacker(const kaldi::TransitionModel& transitions,
                             const SequenceOptions& options)
    : options_(options), pdf_count_(transitions.pdf_count()), labels_(1) {
  for (const int phone : options.silence_phones) {
    if (std::ranges::binary_search(transitions.phones(), phone)) continue;
    FailUsage("--silence-phones: expected some of the model's {} phones, found {}",
              transitions.phones().size(), phone);
  }
  for (int32_t id = 1; id <= transitions.transition_ids(); ++id) {
    const int32_t phone = transitions.PhoneOf(id);
    labels_.push_back(
        {transitions.PdfOf(id), phone, std::ranges::count(options.silence_phones, phone) != 0});
  }
}

bool LatticePacker::IsMarked(const Label& label, const Label& reference) const {
  const bool same_phone = label.phone == reference.phone;
  if (options_.criterion == Criterion::kMmi) return !same_phone && !label.is_silence;
  const bool matches =
      options_.criterion == Criterion::kMpfe ? same_phone : label.pdf == reference.pdf;
  if (options_.one_silence_class) return matches || (label.is_silence && reference.is_silence);
  return matches && !label.is_silence;
}

PackedSizes LatticePacker::Survey(const kaldi::Minibatch& minibatch, int place) {
  surveys_.resize(minibatch.size());
  ParallelFor(std::ssize(minibatch), [&](int64_t index) {
    const kaldi::Example& example = minibatch[index];
    if (place >= std::ssize(example.supervision)) {
      Fail("example {}: expected lattices for {} outputs, found {}", example.key, place + 1,
           example.supervision.size());
    }
    surveys_[index] = LatticeSurvey::Of(example.supervision[place], example.key,
                                        static_cast<int32_t>(labels_.size()) - 1);
  });
  jobs_.clear();
  sizes_ = {.frames = minibatch.front().supervision[place].frames};
  for (size_t index = 0; index < minibatch.size(); ++index) {
    AddJobs(minibatch[index], place, surveys_[index]);
  }
  return sizes_;
}

void LatticePacker::AddJobs(const kaldi::Example& example, int place, const LatticeSurvey& survey) {
  const kaldi::Supervision& supervision = example.supervision[place];
  if (supervision.frames != sizes_.frames) {
    Fail("example {}: expected sequences of {} frames, as in the rest of its minibatch, found {}",
         example.key, sizes_.frames, supervision.frames);
  }
  for (const LatticeSurvey::Piece& piece : survey.pieces) {
    jobs_.push_back({&supervision, &survey, piece, sizes_.sequences, sizes_.states, sizes_.arcs});
    sizes_.sequences += piece.sequences;
    if (__builtin_add_overflow(sizes_.states, piece.states + 1, &sizes_.states) ||
        __builtin_add_overflow(sizes_.arcs, piece.arcs, &sizes_.arcs)) {
      Fail("example {}: expected fewer than 2^31 states and arcs in its minibatch", example.key);
    }
  }
}

void LatticePacker::Pack(void* block) const {
  *static_cast<PackedSizes*>(block) = sizes_;
  const PackedLattices out(block);
  ParallelFor(std::ssize(jobs_), [&](int64_t job) { PieceWriter(*this, jobs_[job], out).Write(); });
}

}  // namespace hone::speech
