#include "speech/sequence_log.h"

#include "base/log.h"

namespace hone::speech {
namespace {

// Kaldi reports a regularising output like any other, before the one that it belongs to.
std::vector<OutputResult> WithXentOutputs(std::span<const OutputResult> results) {
  std::vector<OutputResult> all;
  for (const OutputResult& result : results) {
    if (result.xent_objective) {
      OutputResult& xent = all.emplace_back();
      xent.name = result.name + "-xent";
      xent.frames = result.frames;
      xent.objective = *result.xent_objective;
    }
    all.push_back(result);
  }
  return all;
}

void LogMass(const OutputResult& result, Criterion criterion) {
  if (criterion == Criterion::kMmi) {
    Log("Number of frames is {:g} (weighted: {:g}), average (num or den) posterior per frame is "
        "{:g}",
        result.unweighted_frames, result.frames, result.posterior_mass);
    Log("MMI objective function is {:g} - {:g} = {:g} per frame, over {:g} frames.",
        result.numerator, result.numerator - result.objective, result.objective, result.frames);
    return;
  }
  const char* name = criterion == Criterion::kMpfe ? "MPFE" : "SMBR";
  Log("Average num+den count of {} stats is {:g} per frame, over {:g} frames", name,
      result.posterior_mass, result.frames);
  Log("{} objective function is {:g} per frame, over {:g} frames.", name, result.objective,
      result.frames);
}

}  // namespace

std::vector<OutputResult> ResultsOf(std::span<const SupervisedOutput> outputs,
                                    std::span<const double> sums) {
  std::vector<OutputResult> results;
  for (int place = 0; place < std::ssize(outputs); ++place) {
    const std::span<const double> own = sums.subspan(OutputSums::PlaceOf(place));
    const double frames = own[OutputSums::kWeightedFrames];
    if (frames == 0) continue;
    OutputResult& result = results.emplace_back();
    result.name = outputs[place].name;
    result.frames = frames;
    result.unweighted_frames = own[OutputSums::kFrames];
    result.objective = own[OutputSums::kObjective] / frames;
    result.l2_term = own[OutputSums::kL2Term] / frames;
    result.gradient_mass = own[OutputSums::kGradientMass] / frames;
    result.posterior_mass = own[OutputSums::kPosteriorMass] / frames;
    result.numerator = own[OutputSums::kNumerator] / frames;
    if (outputs[place].xent_width > 0) {
      result.xent_objective = own[OutputSums::kXentObjective] / frames;
    }
  }
  return results;
}

void LogPhase(std::span<const OutputResult> results, int64_t first, int64_t last) {
  for (const OutputResult& result : WithXentOutputs(results)) {
    Log("Average objective function for '{}' for minibatches {}-{} is {:g} over {:g} frames.",
        result.name, first, last, result.objective, result.frames);
  }
}

void LogTraining(std::span<const OutputResult> results, Criterion criterion) {
  for (const OutputResult& result : WithXentOutputs(results)) {
    Log("Average num+den count of stats is {:g} per frame, over {:g} frames.", result.gradient_mass,
        result.frames);
    if (result.l2_term != 0) {
      Log("Average l2 norm of output per frame is {:g} over {:g} frames.", result.l2_term,
          result.frames);
    }
    Log("Overall average objective function for '{}' is {:g} over {:g} frames.", result.name,
        result.objective, result.frames);
  }
  if (!results.empty()) LogForScripts(NameOf(criterion) + "-per-frame", results.front().objective);
}

void LogEvaluation(std::span<const OutputResult> results, Criterion criterion) {
  for (const OutputResult& result : results) LogMass(result, criterion);
  for (const OutputResult& result : WithXentOutputs(results)) {
    Log("Overall {} objective for '{}' is {:g}{} per frame, over {:g} frames.", NameOf(criterion),
        result.name, result.objective,
        result.l2_term != 0 ? fmt::format(" + {:g}", result.l2_term) : "", result.frames);
  }
}

}  // namespace hone::speech
