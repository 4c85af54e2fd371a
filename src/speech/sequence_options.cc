#include "base/options.h"
#include "speech/sequence_criterion.h"

namespace hone::speech {
namespace {

constexpr double kHuge = 1e6;

Choices<Criterion> Criteria() {
  return {{"mmi", Criterion::kMmi}, {"mpfe", Criterion::kMpfe}, {"smbr", Criterion::kSmbr}};
}

}  // namespace

std::string NameOf(Criterion criterion) { return Criteria()[static_cast<int>(criterion)].first; }

void SequenceOptions::Register(OptionSet& options) {
  options.Section("Criterion");
  options.AddChoice("criterion", &criterion, Criteria(),
                    "Maximise the reference's posterior, or the expected share of frames with the "
                    "right phone, or with the right pdf");
  options.Add("acoustic-scale", &acoustic_scale, 0, kHuge,
              "Factor of the network's scores in the lattice; 1 for chain models");
  options.Add("boost", &boost, -kHuge, kHuge,
              "For mmi: added to the score of each frame with a wrong phone that is not silence");
  options.Add("drop-frames", &drop_frames,
              "For mmi: learn nothing from frames whose reference pdf is not in the lattice");
  options.Add("one-silence-class", &one_silence_class,
              "For mpfe and smbr: any silence is right where the reference is silent; otherwise "
              "silence is never right");
  options.Add("silence-phones", &silence_phones, "Their ids, as 1:2:3, in any order");
  options.Add("l2-regularize", &l2_regularize, 0, kHuge,
              "Weight of the penalty on half the squares of the outputs");
  options.Add("xent-regularize", &xent_regularize, 0, kHuge,
              "Weight of the cross-entropy of the model's output-xent with the reference");
  options.Add(
      "apply-deriv-weights", &apply_derivative_weights,
      "Weigh each frame's gradient as the example says, which is less where chunks overlap");
}

}  // namespace hone::speech
