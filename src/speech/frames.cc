#include "speech/frames.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "base/error.h"
#include "speech/grid.h"

namespace hone::speech {
namespace {

using kaldi::Descriptor;
using kaldi::Node;
using Times = std::vector<int32_t>;

// Stands where a frame reads nothing.
constexpr int32_t kNoTime = std::numeric_limits<int32_t>::min();
constexpr int64_t kFarthestTime = 1'000'000'000;
// A regular grid that is this many times larger than the frames on it comes from damaged indexes.
constexpr int64_t kSparsestGrid = 1000;

int32_t Modulo(int32_t time, int period) { return (time % period + period) % period; }

void SortUnique(Times& times) {
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end()), times.end());
}

class Tracer {
 public:
  Tracer(const kaldi::Network& network, const NodeTimes& inputs, const std::string& example)
      : network_(network), inputs_(inputs), example_(example), needed_(network.nodes.size()) {}

  std::vector<Stage> Trace(const NodeTimes& outputs) {
    for (const auto& [node, times] : outputs) needed_[node] = times;
    std::vector<Stage> stages;
    const std::vector<int> order = network_.Order();
    for (const int node : std::views::reverse(order)) {
      if (!needed_[node].empty()) stages.push_back(StageOf(node));
    }
    std::ranges::reverse(stages);
    Link(stages);
    return stages;
  }

 private:
  // Until Link, its terms hold nodes and times in place of stages and frames.
  Stage StageOf(int place) {
    const Node& node = network_.nodes[place];
    SortUnique(needed_[place]);
    const Times& needed = needed_[place];
    Stage stage = {.node = place, .times = needed, .input_cols = 0, .terms = {}};
    if (node.kind == Node::Kind::kInput) {
      CheckGiven(place);
      return stage;
    }
    const Times& offsets = OffsetsOf(node);
    Times read;
    for (const int32_t offset : offsets) {
      for (const int32_t time : needed) read.push_back(Shifted(time, offset));
    }
    SortUnique(read);
    // Kaldi runs a TdnnComponent on a regular grid, and natural gradient sees the extra rows.
    if (node.kind == Node::Kind::kComponent &&
        network_.components[node.component].type == kaldi::ComponentType::kTdnn) {
      stage.times = RegularGrid(needed);
    }
    for (const int32_t offset : offsets) {
      const Times times = Mapped(stage.times, [&](int32_t time) {
        return PlaceOf(read, Shifted(time, offset)) < 0 ? kNoTime : time + offset;
      });
      Collect(node.input, {.col = stage.input_cols, .frames = times}, stage.terms);
      stage.input_cols += node.input.dim;
    }
    return stage;
  }

  const Times& OffsetsOf(const Node& node) const {
    static const Times own_frame = {0};
    return node.kind == Node::Kind::kComponent ? network_.components[node.component].time_offsets
                                               : own_frame;
  }

  Times RegularGrid(const Times& times) const {
    int32_t step = 0;
    for (const int32_t time : times) step = std::gcd(step, time - times.front());
    if (step == 0) return times;
    if ((times.back() - times.front()) / step > kSparsestGrid * std::ssize(times)) {
      Fail("{}: {} frames are scattered from t={} to t={}", example_, times.size(), times.front(),
           times.back());
    }
    Times grid;
    for (int64_t time = times.front(); time <= times.back(); time += step) grid.push_back(time);
    return grid;
  }

  int32_t Shifted(int32_t time, int offset) const {
    const int64_t shifted = int64_t{time} + offset;
    if (std::abs(shifted) > kFarthestTime)
      Fail("{}: the time {} is out of range", example_, shifted);
    return shifted;
  }

  template <class Function>
  static Times Mapped(Times times, const Function& function) {
    for (int32_t& time : times) time = time == kNoTime ? kNoTime : function(time);
    return times;
  }

  // The time at which a descriptor of one part reads that part.
  int32_t TimeOfPart(const Descriptor& descriptor, int32_t time) const {
    switch (descriptor.kind) {
      case Descriptor::Kind::kOffset:
        return Shifted(time, descriptor.number);
      case Descriptor::Kind::kReplaceIndex:
        return descriptor.number;
      case Descriptor::Kind::kRound:
        return Shifted(time, -Modulo(time, descriptor.number));
      default:
        return time;
    }
  }

  // Whether a descriptor uses one of its parts at that time.
  bool Uses(const Descriptor& descriptor, int part, int32_t time) {
    switch (descriptor.kind) {
      case Descriptor::Kind::kIfDefined:
      case Descriptor::Kind::kFailover:
        return Computable(descriptor.parts[0], time) == (part == 0);
      case Descriptor::Kind::kSwitch:
        return Modulo(time, descriptor.parts.size()) == part;
      default:
        return true;
    }
  }

  bool Computable(const Descriptor& descriptor, int32_t time) {
    if (descriptor.kind == Descriptor::Kind::kNode) return Computable(descriptor.node, time);
    for (int part = 0; part < std::ssize(descriptor.parts); ++part) {
      if (Uses(descriptor, part, time) &&
          !Computable(descriptor.parts[part], TimeOfPart(descriptor, time))) {
        return false;
      }
    }
    return true;
  }

  bool Computable(int place, int32_t time) {
    const Node& node = network_.nodes[place];
    if (node.kind == Node::Kind::kInput) {
      return inputs_.contains(place) && PlaceOf(inputs_.at(place), time) >= 0;
    }
    if (const auto known = computable_.find({place, time}); known != computable_.end()) {
      return known->second;
    }
    const bool result = std::ranges::all_of(OffsetsOf(node), [&](int32_t offset) {
      return Computable(node.input, Shifted(time, offset));
    });
    return computable_[{place, time}] = result;
  }

  // `term` says where the descriptor's value goes, and at which times it is wanted.
  void Collect(const Descriptor& descriptor, Term term, std::vector<Term>& terms) {
    if (descriptor.parts.empty()) return terms.push_back(Leaf(descriptor, std::move(term)));
    if (descriptor.kind == Descriptor::Kind::kScale) term.scale *= descriptor.value;
    for (int part = 0; part < std::ssize(descriptor.parts); ++part) {
      Term own = term;
      own.frames = Mapped(term.frames, [&](int32_t time) {
        return Uses(descriptor, part, time) ? TimeOfPart(descriptor, time) : kNoTime;
      });
      Collect(descriptor.parts[part], std::move(own), terms);
      if (descriptor.kind == Descriptor::Kind::kAppend) {
        term.col += descriptor.parts[part].dim;
      } else {
        term.adds = true;
      }
    }
  }

  Term Leaf(const Descriptor& descriptor, Term term) {
    term.cols = descriptor.dim;
    if (descriptor.kind == Descriptor::Kind::kConst) {
      term.scale *= descriptor.value;
      return term;
    }
    term.source = descriptor.node;
    while (network_.nodes[term.source].kind == Node::Kind::kDimRange) {
      term.source_col += network_.nodes[term.source].dim_offset;
      term.source = network_.nodes[term.source].input.node;
    }
    std::ranges::copy_if(term.frames, std::back_inserter(needed_[term.source]),
                         [](int32_t time) { return time != kNoTime; });
    return term;
  }

  void CheckGiven(int place) const {
    const std::string& name = network_.nodes[place].name;
    if (!inputs_.contains(place)) Fail("{}: the model needs an input '{}'", example_, name);
    const Times& given = inputs_.at(place);
    const Times& needed = needed_[place];
    for (const int32_t time : needed) {
      if (PlaceOf(given, time) >= 0) continue;
      Fail(
          "{}: the model needs '{}' from t={} to t={}, but the example has t={} to t={}, without "
          "t={}; it needs more context",
          example_, name, needed.front(), needed.back(), given.front(), given.back(), time);
    }
  }

  void Link(std::vector<Stage>& stages) const {
    std::vector<int> stage_of(network_.nodes.size(), -1);
    for (int place = 0; place < std::ssize(stages); ++place) stage_of[stages[place].node] = place;
    for (Stage& stage : stages) {
      for (Term& term : stage.terms) {
        const bool reads = std::ranges::count(term.frames, kNoTime) < std::ssize(term.frames);
        term.source = term.source >= 0 && reads ? stage_of[term.source] : -1;
        for (int32_t& frame : term.frames) {
          frame = frame == kNoTime  ? -1
                  : term.source < 0 ? 0
                                    : PlaceOf(stages[term.source].times, frame);
        }
      }
    }
  }

  const kaldi::Network& network_;
  const NodeTimes& inputs_;
  const std::string& example_;
  std::vector<Times> needed_;
  std::map<std::pair<int, int32_t>, bool> computable_;
};

}  // namespace

std::vector<Stage> TraceFrames(const kaldi::Network& network, const NodeTimes& inputs,
                               const NodeTimes& outputs, const std::string& example) {
  return Tracer(network, inputs, example).Trace(outputs);
}

}  // namespace hone::speech
