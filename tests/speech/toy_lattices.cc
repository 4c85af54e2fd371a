#include "speech/toy_lattices.h"

#include <algorithm>

namespace hone::testing {
namespace {

constexpr int kTransitionIds = 16;

class LatticeDraft {
 public:
  explicit LatticeDraft(Random& random) : random_(random) {}

  // The first states of all times lie on a complete path.
  void Append(int frames) {
    for (int state = 0; state < states(); ++state) {
      if (finals_[state] == kaldi::Costs::Never()) continue;
      arcs_[state].push_back({0, 0, finals_[state], states()});
      finals_[state] = kaldi::Costs::Never();
    }
    int first = AddTime();
    for (int time = 0; time < frames; ++time) {
      const int next = AddTime();
      AddArc(first, RandomId(), next);
      for (int state = first; state < next; ++state) {
        for (uint64_t count = random_.Below(3); count > 0; --count) {
          AddArc(state, RandomId(), next + static_cast<int>(random_.Below(states() - next)));
        }
      }
      first = next;
    }
    for (int state = first; state < states(); ++state) {
      if (state == first || random_.Below(2) == 0) finals_[state] = RandomCosts();
    }
  }

  // Swaps neighbours that no arc joins.
  void Shuffle() {
    for (int round = 0; round < 20 * states(); ++round) {
      const int low = 1 + static_cast<int>(random_.Below(states() - 1));
      const int high = low + 1;
      if (high == states() || std::ranges::count(arcs_[low], high, &kaldi::Arc::next) > 0) continue;
      std::swap(arcs_[low], arcs_[high]);
      std::swap(finals_[low], finals_[high]);
      for (std::vector<kaldi::Arc>& arcs : arcs_) {
        for (kaldi::Arc& arc : arcs) {
          if (arc.next == low || arc.next == high) arc.next = low + high - arc.next;
        }
      }
    }
  }

  int RandomId() { return 1 + static_cast<int>(random_.Below(kTransitionIds)); }
  kaldi::Lattice Finish() const { return LatticeOf(arcs_, finals_); }

 private:
  int states() const { return static_cast<int>(arcs_.size()); }

  kaldi::Costs RandomCosts() {
    return {static_cast<float>(random_.Uniform(-1, 2)), static_cast<float>(random_.Uniform(-1, 2))};
  }

  void AddArc(int source, int id, int target) {
    arcs_[source].push_back({id, 0, RandomCosts(), target});
  }

  // Returns the first of the new states.
  int AddTime() {
    const int first = states();
    arcs_.resize(first + 1 + random_.Below(3));
    finals_.resize(states(), kaldi::Costs::Never());
    for (int source = first; source < states(); ++source) {
      for (int target = source + 1; target < states(); ++target) {
        if (random_.Below(3) == 0) AddArc(source, 0, target);
      }
    }
    return first;
  }

  Random& random_;
  std::vector<std::vector<kaldi::Arc>> arcs_;
  std::vector<kaldi::Costs> finals_;
};

}  // namespace

kaldi::TransitionModel ToyTransitions() {
  Input text("toy.mdl", R"(<TransitionModel> <Topology>
    <TopologyEntry> <ForPhones> 1 2 3 4 </ForPhones>
    <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>
    <State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
    <State> 2 </State> </TopologyEntry> </Topology>
    <Triples> 8  1 0 0  1 1 1  2 0 0  2 1 2  3 0 2  3 1 3  4 0 4  4 1 5 </Triples>
    <LogProbs> [ 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 ] </LogProbs> </TransitionModel>
  )");
  KaldiReader reader(text);
  return kaldi::TransitionModel::Read(reader);
}

kaldi::Lattice LatticeOf(const std::vector<std::vector<kaldi::Arc>>& arcs,
                         const std::vector<kaldi::Costs>& finals) {
  kaldi::Lattice lattice;
  lattice.start = 0;
  lattice.finals = finals;
  for (const std::vector<kaldi::Arc>& leaving : arcs) {
    lattice.arcs.insert(lattice.arcs.end(), leaving.begin(), leaving.end());
    lattice.arc_begin.push_back(static_cast<int32_t>(lattice.arcs.size()));
  }
  return lattice;
}

kaldi::Example RandomLatticeExample(int sequences, int frames, Joints joints, Random& random) {
  LatticeDraft draft(random);
  const int parts = joints == Joints::kNone ? 1 : sequences;
  for (int part = 0; part < parts; ++part) draft.Append(sequences * frames / parts);
  if (joints == Joints::kChainedAndShuffled) draft.Shuffle();

  kaldi::Supervision supervision;
  supervision.name = "output";
  supervision.weight = static_cast<float>(random.Uniform(0.5, 2));
  supervision.sequences = sequences;
  supervision.frames = frames;
  supervision.lattice = draft.Finish();
  const bool has_weights = random.Below(4) != 0;
  for (int time = 0; time < sequences * frames; ++time) {
    supervision.alignment.push_back(draft.RandomId());
    if (has_weights) supervision.derivative_weights.push_back(static_cast<float>(random.Uniform()));
  }
  return {.key = "toy", .values = {}, .supervision = {supervision}};
}

}  // namespace hone::testing
