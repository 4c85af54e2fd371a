#include "speech/plain_criterion.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

namespace hone::testing {
namespace {

using speech::Criterion;
using speech::SequenceSums;

double LogAdd(double a, double b) {
  if (a < b) std::swap(a, b);
  return std::isinf(b) ? a : a + std::log1p(std::exp(b - a));
}

struct Edge {
  int source;
  int target;
  double log_weight;
  double accuracy = 0;
  // Its place in the output, unless it is an epsilon.
  int64_t cell = -1;
  // Over the complete paths through it: their probability, and that times their accuracy.
  double posterior = 0;
  double weighted_accuracy = 0;
};

// Its edges are in the order of their sources, and its last state is the only final one.
struct Graph {
  int last_state;
  std::vector<Edge> edges = {};
  double log_total = -INFINITY;
  double mean_accuracy = 0;
};

void SumEveryPath(Graph& graph) {
  struct Path {
    std::vector<Edge*> edges;
    double log_weight = 0;
    double accuracy = 0;
  };
  std::vector<Path> complete;
  const std::function<void(int, const Path&)> extend = [&](int state, const Path& path) {
    if (state == graph.last_state) complete.push_back(path);
    for (Edge& edge : graph.edges) {
      if (edge.source != state) continue;
      Path longer = {path.edges, path.log_weight + edge.log_weight, path.accuracy + edge.accuracy};
      longer.edges.push_back(&edge);
      extend(edge.target, longer);
    }
  };
  extend(0, {});
  for (const Path& path : complete) graph.log_total = LogAdd(graph.log_total, path.log_weight);
  for (const Path& path : complete) {
    const double probability = std::exp(path.log_weight - graph.log_total);
    graph.mean_accuracy += probability * path.accuracy;
    for (Edge* edge : path.edges) {
      edge->posterior += probability;
      edge->weighted_accuracy += probability * path.accuracy;
    }
  }
}

struct Partial {
  double log_weight = -INFINITY;
  double accuracy = 0;

  void Add(const Partial& from, const Edge& edge) {
    if (std::isinf(from.log_weight)) return;
    log_weight = LogAdd(log_weight, from.log_weight + edge.log_weight);
    const double share = std::exp(from.log_weight + edge.log_weight - log_weight);
    accuracy += share * (from.accuracy + edge.accuracy - accuracy);
  }
};

void SumForwardBackward(Graph& graph) {
  std::vector<Partial> alpha(graph.last_state + 1);
  std::vector<Partial> beta = alpha;
  alpha.front().log_weight = beta.back().log_weight = 0;
  for (const Edge& edge : graph.edges) alpha[edge.target].Add(alpha[edge.source], edge);
  for (const Edge& edge : std::views::reverse(graph.edges)) {
    beta[edge.source].Add(beta[edge.target], edge);
  }
  graph.log_total = beta.front().log_weight;
  graph.mean_accuracy = beta.front().accuracy;
  for (Edge& edge : graph.edges) {
    const Partial& head = alpha[edge.source];
    const Partial& tail = beta[edge.target];
    edge.posterior =
        std::exp(head.log_weight + edge.log_weight + tail.log_weight - graph.log_total);
    edge.weighted_accuracy = edge.posterior * (head.accuracy + edge.accuracy + tail.accuracy);
  }
}

class PlainExample {
 public:
  PlainExample(const SequenceProblem& problem, const kaldi::Supervision& supervision,
               int first_sequence)
      : problem_(problem),
        options_(problem.options),
        supervision_(supervision),
        first_sequence_(first_sequence),
        pdfs_(problem.transitions.pdf_count()),
        is_mmi_(options_.criterion == Criterion::kMmi) {}

  void AddTo(SequenceAnswer& answer, Summation summation) const {
    Graph graph = Rescore();
    (summation == Summation::kEveryPath ? SumEveryPath : SumForwardBackward)(graph);
    answer.sums[SequenceSums::kObjective] +=
        supervision_.weight * (is_mmi_ ? -graph.log_total : graph.mean_accuracy);
    std::vector<double> slopes(problem_.output.size());
    for (const Edge& edge : graph.edges) {
      if (edge.cell < 0) continue;
      slopes[edge.cell] +=
          is_mmi_ ? -edge.posterior : edge.weighted_accuracy - edge.posterior * graph.mean_accuracy;
    }
    for (int time = 0; time < std::ssize(supervision_.alignment); ++time) {
      AddFrame(time, slopes, answer);
    }
  }

 private:
  int64_t Cell(int time, int pdf) const {
    const int64_t frames = supervision_.frames;
    const int64_t sequences = std::ssize(problem_.output) / pdfs_ / frames;
    return (time % frames * sequences + first_sequence_ + time / frames) * pdfs_ + pdf;
  }

  double Score(int64_t cell) const {
    const double prior = problem_.priors.empty() ? 1 : problem_.priors[cell % pdfs_];
    return options_.acoustic_scale *
           (std::max<double>(problem_.output[cell], std::log(1e-20)) - std::log(prior));
  }

  void ScoreEdge(int time, int id, Edge& edge) const {
    const kaldi::TransitionModel& model = problem_.transitions;
    const int reference = supervision_.alignment[time];
    const auto silent = [&](int of) {
      return std::ranges::count(options_.silence_phones, model.PhoneOf(of)) > 0;
    };
    const bool right = options_.criterion == Criterion::kSmbr
                           ? model.PdfOf(id) == model.PdfOf(reference)
                           : model.PhoneOf(id) == model.PhoneOf(reference);
    edge.cell = Cell(time, model.PdfOf(id));
    edge.log_weight += Score(edge.cell) + (is_mmi_ && !right && !silent(id) ? options_.boost : 0);
    edge.accuracy = right;
    if (silent(id)) edge.accuracy = options_.one_silence_class && (right || silent(reference));
  }

  Graph Rescore() const {
    const kaldi::Lattice& lattice = supervision_.lattice;
    Graph graph = {.last_state = lattice.states()};
    std::vector<int> times(lattice.states(), -1);
    times[0] = 0;
    for (int state = 0; state < lattice.states(); ++state) {
      if (times[state] < 0) continue;
      for (const kaldi::Arc& arc : lattice.ArcsOf(state)) {
        Edge edge = {state, arc.next, -arc.costs.graph};
        if (arc.transition_id == 0) edge.log_weight -= arc.costs.acoustic;
        if (arc.transition_id != 0) ScoreEdge(times[state], arc.transition_id, edge);
        times[arc.next] = times[state] + (arc.transition_id != 0 ? 1 : 0);
        graph.edges.push_back(edge);
      }
      const float final_cost = lattice.finals[state].graph;
      if (std::isfinite(final_cost)) graph.edges.push_back({state, graph.last_state, -final_cost});
    }
    return graph;
  }

  void AddFrame(int time, std::vector<double>& slopes, SequenceAnswer& answer) const {
    const double weight = supervision_.weight;
    double factor = weight;
    if (options_.apply_derivative_weights && !supervision_.derivative_weights.empty()) {
      const int frames = supervision_.frames;
      factor *=
          supervision_.derivative_weights[time % frames * supervision_.sequences + time / frames];
    }
    const int64_t reference = Cell(time, problem_.transitions.PdfOf(supervision_.alignment[time]));
    const bool dropped =
        is_mmi_ && options_.drop_frames && static_cast<float>(slopes[reference]) == 0;
    if (is_mmi_) {
      slopes[reference] += 1;
      answer.sums[SequenceSums::kObjective] += weight * Score(reference);
      answer.sums[SequenceSums::kNumerator] += weight * Score(reference);
    }
    for (int64_t cell = Cell(time, 0); cell < Cell(time, pdfs_); ++cell) {
      const double slope = dropped ? 0 : slopes[cell];
      const double value = problem_.output[cell];
      answer.gradient[cell] = factor * (options_.l2_regularize * value - slope);
      answer.sums[SequenceSums::kL2Term] -= weight * options_.l2_regularize * value * value / 2;
      answer.sums[SequenceSums::kGradientMass] += weight * std::abs(slope);
      if (slope > 0 || !is_mmi_)
        answer.sums[SequenceSums::kPosteriorMass] += weight * std::abs(slope);
    }
    if (problem_.xent.empty()) return;
    answer.xent_gradient[reference] = -factor * options_.xent_regularize;
    answer.sums[SequenceSums::kXentObjective] += weight * problem_.xent[reference];
  }

  const SequenceProblem& problem_;
  const speech::SequenceOptions& options_;
  const kaldi::Supervision& supervision_;
  int first_sequence_;
  int pdfs_;
  bool is_mmi_;
};

}  // namespace

SequenceAnswer PlainCriterion(const SequenceProblem& problem, Summation summation) {
  SequenceAnswer answer;
  answer.gradient.resize(problem.output.size());
  answer.xent_gradient.resize(problem.xent.size());
  int first_sequence = 0;
  for (const kaldi::Example& example : problem.minibatch) {
    PlainExample(problem, example.supervision.front(), first_sequence).AddTo(answer, summation);
    first_sequence += example.supervision.front().sequences;
  }
  return answer;
}

}  // namespace hone::testing
