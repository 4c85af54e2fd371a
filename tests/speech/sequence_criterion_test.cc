#include "speech/sequence_criterion.h"

#include <cmath>

#include "base/threads.h"
#include "kaldi/example_source.h"
#include "speech/criterion_rig.h"
#include "speech/lattice_survey.h"
#include "speech/toy_lattices.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using speech::SequenceCriterion;
using speech::SequenceSums;

constexpr std::array kVariants = {
    "--criterion=mmi --one-silence-class=true",
    "--criterion=mmi --drop-frames=true --l2-regularize=0.01 --xent-regularize=0.1",
    "--criterion=mmi --boost=0.5 --silence-phones=2:1 --apply-deriv-weights=false",
    "--criterion=mpfe --silence-phones=1:2 --acoustic-scale=1",
    "--criterion=mpfe --silence-phones=1:2 --one-silence-class=true --xent-regularize=0.2",
    "--criterion=smbr --boost=0.5 --drop-frames=true --l2-regularize=0.01",
    "--criterion=smbr --silence-phones=1:2:1",
    "--criterion=smbr --silence-phones=2:1 --one-silence-class=true --acoustic-scale=1"};

void DrawOutputs(SequenceProblem& problem, uint64_t seed, double bound = 3) {
  size_t cells = 0;
  for (const kaldi::Example& example : problem.minibatch) {
    cells += example.supervision[0].alignment.size() * problem.transitions.pdf_count();
  }
  problem.output = RandomFloats(cells, seed, bound);
  problem.xent = RandomFloats(problem.options.xent_regularize == 0 ? 0 : cells, seed + 1);
}

SequenceProblem ToyProblem(std::string_view options, int examples, int sequences, int frames,
                           uint64_t seed, Joints joints = Joints::kChained) {
  Random random(seed, "lattices");
  SequenceProblem problem = {.transitions = ToyTransitions(),
                             .options = ParseOptions<speech::SequenceOptions>(options)};
  if (seed % 2 == 0) problem.priors = {0.3F, 0.1F, 0.2F, 0.05F, 0.25F, 0.1F};
  for (int example = 0; example < examples; ++example) {
    problem.minibatch.push_back(RandomLatticeExample(sequences, frames, joints, random));
  }
  DrawOutputs(problem, seed);
  return problem;
}

// Two paths that meet only at their ends: the reference, all pdf 0, and a rival, all pdf 5.
SequenceProblem TwoPaths(std::string_view options, int frames, float first_cost, float last_cost) {
  SequenceProblem problem = ToyProblem(options, 1, 1, frames, 1);
  const int end = 2 * frames - 1;
  std::vector<std::vector<kaldi::Arc>> arcs(end + 1);
  arcs[0] = {{1, 0, {first_cost, 0}, 1}, {16, 0, {}, 2}};
  for (int state = 1; state < end; ++state) {
    arcs[state] = {{state % 2 == 1 ? 1 : 16, 0, {}, std::min(state + 2, end)}};
  }
  arcs[end - 2][0].costs.graph = last_cost;
  std::vector<kaldi::Costs> finals(end, kaldi::Costs::Never());
  finals.emplace_back();
  problem.minibatch[0].supervision[0].lattice = LatticeOf(arcs, finals);
  problem.minibatch[0].supervision[0].alignment.assign(frames, 1);
  return problem;
}

void ExpectNear(const std::vector<double>& actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t cell = 0; cell < actual.size(); ++cell) {
    ASSERT_NEAR(actual[cell], expected[cell], 2e-6 * (1 + std::abs(expected[cell]))) << cell;
  }
}

void ExpectNear(const SequenceAnswer& actual, const SequenceAnswer& expected) {
  ExpectNear({actual.sums.begin(), actual.sums.end()},
             {expected.sums.begin(), expected.sums.end()});
  ExpectNear(actual.gradient, expected.gradient);
  ExpectNear(actual.xent_gradient, expected.xent_gradient);
}

class SequenceCriterionTest : public DeviceTest {
 protected:
  SequenceAnswer Solve(const SequenceProblem& problem) {
    return CriterionRig(device(), problem).Step(problem.minibatch);
  }
  double Objective(const SequenceProblem& problem) {
    return Solve(problem).sums[SequenceSums::kObjective];
  }
  void Check(const SequenceProblem& problem, Summation summation) {
    ExpectNear(Solve(problem), PlainCriterion(problem, summation));
  }
};

TEST_P(SequenceCriterionTest, AgreesWithTheSumOverEveryPath) {
  for (int seed = 0; seed < 72; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed, "shape");
    const auto draw = [&](int most) { return 1 + static_cast<int>(random.Below(most)); };
    const int examples = draw(3);
    const int sequences = draw(3);
    Check(ToyProblem(kVariants[seed / 9], examples, sequences, draw(6 / sequences), seed,
                     static_cast<Joints>(seed % 3)),
          Summation::kEveryPath);
  }
}

TEST_P(SequenceCriterionTest, GradientIsTheLossesOverTheAcousticScale) {
  constexpr float kStep = 0.0625F;
  for (const std::string criterion : {"mmi --boost=0.3", "mpfe", "smbr"}) {
    SequenceProblem problem = ToyProblem(
        "--acoustic-scale=0.25 --apply-deriv-weights=false --criterion=" + criterion, 1, 2, 2, 5);
    const std::vector<double> gradient = Solve(problem).gradient;
    for (size_t cell = 0; cell < gradient.size(); ++cell) {
      problem.output[cell] += kStep;
      const double above = Objective(problem);
      problem.output[cell] -= 2 * kStep;
      const double below = Objective(problem);
      problem.output[cell] += kStep;
      EXPECT_NEAR(0.25 * gradient[cell], (below - above) / (2 * kStep), 1e-5) << criterion;
    }
  }
}

TEST_P(SequenceCriterionTest, FloorsOutputsAndOutlastsTheRangeOfADouble) {
  for (const char* variant : {"--criterion=mmi --acoustic-scale=1", kVariants.back()}) {
    SequenceProblem problem = ToyProblem(variant, 1, 2, 200, 3);
    DrawOutputs(problem, 3, 60);
    Check(problem, Summation::kForwardBackward);
  }
}

TEST_P(SequenceCriterionTest, KeepsAPathThatIsFarBehindUntilTheEnd) {
  for (const char* variant : kVariants)
    Check(TwoPaths(variant, 4, 5000, -5000), Summation::kEveryPath);
  Check(TwoPaths("", 4, 3e38F, 0), Summation::kEveryPath);
}

TEST_P(SequenceCriterionTest, DropsFramesWhoseReferenceIsZeroAsAFloat) {
  for (const float cost : {102.0F, 106.0F}) {
    SequenceProblem problem = TwoPaths("--criterion=mmi --drop-frames=true", 3, cost, 0);
    std::ranges::fill(problem.output, 0);
    const double frames = 3.0 * problem.minibatch[0].supervision[0].weight;
    EXPECT_NEAR(Solve(problem).sums[SequenceSums::kPosteriorMass], cost < 104 ? frames : 0, 1e-6);
  }
}

TEST_P(SequenceCriterionTest, HandlesLevelsWiderThanATeamAndLongRunsOfEpsilons) {
  constexpr int kWide = 600;
  constexpr int kRun = 100;
  std::vector<std::vector<kaldi::Arc>> arcs(kWide + kRun + 2);
  for (int state = 1; state <= kWide; ++state) {
    arcs[0].push_back({1 + state % 16, 0, {0.01F * state, 0}, state});
    arcs[state] = {{1 + state % 13, 0, {}, kWide + 1 + state % kRun}};
  }
  for (int state = kWide + 1; state <= kWide + kRun; ++state) arcs[state] = {{0, 0, {}, state + 1}};
  std::vector<kaldi::Costs> finals(arcs.size(), kaldi::Costs::Never());
  finals.back() = {};
  SequenceProblem problem = ToyProblem("", 1, 1, 2, 1);
  problem.minibatch[0].supervision[0].lattice = LatticeOf(arcs, finals);
  Check(problem, Summation::kForwardBackward);
}

TEST_P(SequenceCriterionTest, ReplaysAsLatticesChangeAndGrow) {
  SequenceProblem problem = ToyProblem(kVariants[4], 1, 3, 4, 1);
  CriterionRig rig(device(), problem);
  std::array<double, SequenceSums::kCount> earlier = {};
  int changes = 0;
  for (int step = 0; step < 12; ++step) {
    problem.minibatch = ToyProblem("", 1, 3, 4, step, static_cast<Joints>(step % 3)).minibatch;
    kaldi::Lattice& lattice = problem.minibatch[0].supervision[0].lattice;
    const int copies = step < 6 ? 0 : 500;
    lattice.arcs.insert(lattice.arcs.begin(), copies, lattice.arcs.front());
    for (int state = 1; state <= lattice.states(); ++state) lattice.arc_begin[state] += copies;

    SequenceAnswer expected = PlainCriterion(problem, Summation::kForwardBackward);
    for (size_t sum = 0; sum < earlier.size(); ++sum) expected.sums[sum] += earlier[sum];
    earlier = expected.sums;
    const uint64_t shape = rig.shape();
    ExpectNear(rig.Step(problem.minibatch), expected);
    changes += rig.shape() != shape ? 1 : 0;
  }
  EXPECT_GE(changes, 2);
  EXPECT_LE(changes, 4);
}

TEST_P(SequenceCriterionTest, GivesTheSameBitsOnAnyThreadsAndWithoutGradients) {
  const SequenceProblem problem = ToyProblem(kVariants[1], 4, 3, 50, 2);
  const int threads = ThreadCount();
  SetThreadCount(1);
  const SequenceAnswer alone = Solve(problem);
  SetThreadCount(4);
  EXPECT_TRUE(Solve(problem) == alone);
  SetThreadCount(threads);

  CriterionRig rig(device(), problem);
  rig.DropGradients();
  EXPECT_EQ(rig.Step(problem.minibatch).sums, alone.sums);
}

TEST_P(SequenceCriterionTest, ShowsAnyOutputThatIsNotFinite) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    // No arc has pdf 3.
    for (const int pdf : {0, 3}) {
      for (const auto outputs : {&SequenceProblem::output, &SequenceProblem::xent}) {
        SequenceProblem problem = TwoPaths(kVariants[4], 3, 0, 0);
        (problem.*outputs)[pdf] = bad;
        EXPECT_FALSE(std::isfinite(Objective(problem))) << bad << " at " << pdf;
      }
    }
  }
}

TEST_P(SequenceCriterionTest, ShowsASequenceWithoutACompletePath) {
  for (const char* variant : kVariants) {
    SequenceProblem problem = ToyProblem(variant, 2, 2, 3, 1);
    std::ranges::fill(problem.minibatch[1].supervision[0].lattice.finals, kaldi::Costs::Never());
    EXPECT_FALSE(std::isfinite(Objective(problem))) << variant;
  }
}

TEST_P(SequenceCriterionTest, NamesTheExampleThatIsWrong) {
  using Sup = kaldi::Supervision;
  const std::vector<std::pair<void (*)(Sup&), std::string>> faults = {
      {[](Sup& s) { s.alignment[1] = 0; }, "expected a transition-id from 1 to 16, found 0"},
      {[](Sup& s) { s.alignment[1] = 17; }, "frame 1 of the alignment"},
      {[](Sup& s) { s.alignment.pop_back(); }, "of 3 frames, and not empty, found 2"},
      {[](Sup& s) { s.derivative_weights = {1}; }, "expected 3 derivative weights, found 1"},
      {[](Sup& s) { s.lattice.arcs[2].transition_id = 17; }, "from 0 to 16, found 17"},
      {[](Sup& s) { s.lattice.arcs[2].transition_id = -1; }, "from 0 to 16, found -1"},
      {[](Sup& s) { s.lattice.arcs[2].transition_id = 0; }, "equally long, found 2 and 3 frames"},
      {[](Sup& s) { s.lattice.arcs[2].next = 1; }, "a later one of the 6 states, found 1"},
      {[](Sup& s) { s.lattice.arcs[2].next = 6; }, "a later one of the 6 states, found 6"},
      {[](Sup& s) { s.lattice.arcs[2].costs.graph = INFINITY; }, "a finite cost, found inf"},
      {[](Sup& s) { s.lattice.finals[5].graph = NAN; }, "state 5: expected a finite cost"},
      {[](Sup& s) { s.lattice.finals[3] = {}; }, "a lattice of 3 frames, found 2"},
      {[](Sup& s) { s.lattice = LatticeOf({{}}, {kaldi::Costs::Never()}); }, "3 frames, found 0"},
      {[](Sup& s) { s.lattice = {}; }, "found an empty one"},
      {[](Sup& s) { s = TwoPaths("", 4, 0, 0).minibatch[0].supervision[0]; }, "sequences of 3"}};
  for (const auto& [damage, message] : faults) {
    SequenceProblem problem = TwoPaths("", 3, 0, 0);
    problem.minibatch.push_back(problem.minibatch[0]);
    problem.minibatch[1].key = "damaged";
    damage(problem.minibatch[1].supervision[0]);
    EXPECT_FAILS(Solve(problem), "example damaged");
    EXPECT_FAILS(Solve(problem), message);
  }
}

TEST_P(SequenceCriterionTest, RefusesWhatDoesNotFitTheModel) {
  SequenceProblem problem = ToyProblem("", 1, 1, 2, 1);
  SequenceCriterion criterion(device(), problem.transitions, {}, problem.options);
  EXPECT_FAILS(criterion.Load(problem.minibatch, 0, 7), "each of the 6 pdfs, found 7");
  EXPECT_FAILS(criterion.Load(problem.minibatch, 1, 6), "lattices for 2 outputs, found 1");
  criterion.Load(problem.minibatch, 0, 6);
  EXPECT_EQ(criterion.weighted_frames(), 2 * problem.minibatch[0].supervision[0].weight);

  problem.priors = {0.5F, 0.5F};
  EXPECT_FAILS(Solve(problem), "6 pdfs, found 2");
  problem.priors.resize(6);
  EXPECT_FAILS(Solve(problem), "a positive prior for pdf 2");
  EXPECT_FAILS(Solve(ToyProblem("--silence-phones=1:5", 1, 1, 2, 1)), "4 phones, found 5");
}

TEST_P(SequenceCriterionTest, AgreesWithLogarithmsOnRealLattices) {
  SKIP_WITHOUT_DATA();
  for (const auto& [model, examples] : {std::pair("tdnn", "tdnn-steps"),
                                        {"tdnn", "tdnn-valid-unmerged"},
                                        {"tdnnf", "tdnnf-steps"}}) {
    Input input(DataPath(std::string("speech/models/") + model + ".mdl"));
    KaldiReader reader(input);
    SequenceProblem problem = {.transitions = kaldi::TransitionModel::Read(reader)};
    kaldi::ExampleSource source({DataPath(std::string("speech/degs/") + examples + ".degs.gz")},
                                {.minibatch_size = "3", .buffer_size = 1}, 0);
    for (const int variant : {1, 2, 4, 7}) {
      ASSERT_TRUE(source.Next(problem.minibatch));
      problem.options = ParseOptions<speech::SequenceOptions>(kVariants[variant]);
      DrawOutputs(problem, variant);
      Check(problem, Summation::kForwardBackward);

      const kaldi::Supervision& supervision = problem.minibatch[0].supervision[0];
      const auto survey =
          speech::LatticeSurvey::Of(supervision, "", problem.transitions.transition_ids());
      EXPECT_EQ(std::ssize(survey.pieces), supervision.sequences);
    }
  }
}

ON_EVERY_DEVICE(SequenceCriterionTest);

}  // namespace
}  // namespace hone::testing
