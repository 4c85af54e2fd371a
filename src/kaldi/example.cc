#include "kaldi/example.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kaldi {
namespace {

// Leaves room to add offsets and shifts.
constexpr int32_t kLatestFrame = 1 << 29;

int32_t SequencesOf(const std::vector<Index>& indexes) {
  int32_t last = 0;
  for (const Index& index : indexes) last = std::max(last, index.n);
  return std::min(last, INT32_MAX - 1) + 1;
}

void CheckIndexes(const std::string& name, const std::vector<Index>& indexes, int32_t sequences) {
  if (indexes.empty()) Fail("expected indexes in {}, found none", name);
  for (const auto [n, t, x] : indexes) {
    if (size_t(n) >= indexes.size() || t < -kLatestFrame || t > kLatestFrame) {
      Fail("expected a sequence and a frame in {}, found the index ({}, {}, {})", name, n, t, x);
    }
  }
  if (SequencesOf(indexes) != sequences) {
    Fail("expected {} sequences in {}, found {}", sequences, name, SequencesOf(indexes));
  }
}

void CheckOrder(const Supervision& output) {
  const int64_t step = FrameStepOf(output);
  if (step <= 0) Fail("expected rising frames in {}, found a step of {}", output.name, step);
  const Index* index = output.indexes.data();
  for (int32_t frame = 0; frame < output.frames; ++frame) {
    const int64_t t = output.indexes[0].t + frame * step;
    for (int32_t n = 0; n < output.sequences; ++n, ++index) {
      if (index->n != n || index->t != t || index->x != 0) {
        Fail("expected the index ({}, {}, 0) in {}, found ({}, {}, {})", n, t, output.name,
             index->n, index->t, index->x);
      }
    }
  }
}

// All paths to a state must take the same number of frames, and all whole paths `frames`.
void CheckLength(const std::string& name, const Lattice& lattice, int64_t frames) {
  if (lattice.start < 0) Fail("expected a lattice in {}, found an empty one", name);
  std::vector<int32_t> times(lattice.states(), -1);
  times[0] = 0;
  bool ends = false;
  for (int32_t state = 0; state < lattice.states(); ++state) {
    const int32_t time = times[state];
    if (time < 0) continue;
    const bool is_final = lattice.finals[state] != Costs::Never();
    if (time > frames || (is_final && time < frames)) {
      Fail("expected a lattice of {} frames in {}, found a path of {}", frames, name, time);
    }
    ends |= is_final;
    for (const Arc& arc : lattice.ArcsOf(state)) {
      const int32_t arrival = time + (arc.transition_id != 0);
      const int32_t earlier = std::exchange(times[arc.next], arrival);
      if ((earlier >= 0) & (earlier != arrival)) {
        Fail("expected one time for state {} of the lattice in {}, found {} and {}", arc.next, name,
             earlier, arrival);
      }
    }
  }
  if (!ends) Fail("expected a path through the lattice in {}, found none", name);
}

void CheckSupervision(const Supervision& output) {
  const int64_t frames = int64_t{output.sequences} * output.frames;
  const auto check_size = [&](int64_t size, std::string_view what) {
    if (size == frames) return;
    Fail("expected {} {} in {}, for {} sequences of {} frames, found {}", frames, what, output.name,
         output.sequences, output.frames, size);
  };
  if (!(output.weight >= 0 && std::isfinite(output.weight))) {
    Fail("expected a finite weight of 0 or more in {}, found {}", output.name, output.weight);
  }
  check_size(output.indexes.size(), "indexes");
  check_size(output.alignment.size(), "aligned frames");
  if (!output.derivative_weights.empty()) check_size(output.derivative_weights.size(), "weights");
  for (const float weight : output.derivative_weights) {
    if (!(weight >= 0 && weight <= 1)) {
      Fail("expected derivative weights from 0 to 1 in {}, found {}", output.name, weight);
    }
  }
  CheckOrder(output);
  CheckLength(output.name, output.lattice, frames);
}

template <class Node>
void CheckNodes(const std::vector<Node>& nodes, int32_t sequences) {
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    if (std::ranges::find(nodes.begin(), node, node->name, &Node::name) != node) {
      Fail("expected each node once, found {} again", node->name);
    }
    CheckIndexes(node->name, node->indexes, sequences);
  }
}

bool IsFinite(const NodeValues& node) {
  if (const auto* compressed = std::get_if<CompressedMatrix>(&node.matrix)) {
    return std::isfinite(compressed->min + compressed->range);
  }
  if (const auto* sparse = std::get_if<SparseMatrix>(&node.matrix)) {
    return std::ranges::all_of(sparse->entries,
                               [](const auto& entry) { return std::isfinite(entry.value); });
  }
  // Without an early exit, this runs on vectors.
  int bad = 0;
  for (const float value : std::get<DenseMatrix>(node.matrix).values) bad |= !std::isfinite(value);
  return bad == 0;
}

}  // namespace

std::string NameOf(const Minibatch& minibatch) {
  if (minibatch.size() == 1) return minibatch[0].key;
  const auto damaged = std::ranges::find_if(minibatch, [](const Example& example) {
    return !std::ranges::all_of(example.values, IsFinite);
  });
  if (damaged == minibatch.end()) {
    return fmt::format("{} and {} more", minibatch[0].key, minibatch.size() - 1);
  }
  return fmt::format("{}, which has a value that is not finite, and {} more", damaged->key,
                     minibatch.size() - 1);
}

int32_t SequencesOf(const Example& example) {
  if (!example.supervision.empty()) return example.supervision[0].sequences;
  return SequencesOf(example.values[0].indexes);
}

int64_t SequencesOf(std::span<const Example> examples) {
  int64_t sequences = 0;
  for (const Example& example : examples) sequences += SequencesOf(example);
  return sequences;
}

int32_t FrameStepOf(const Supervision& output) {
  return output.frames > 1 ? output.indexes[output.sequences].t - output.indexes[0].t : 1;
}

std::string MergedKey(int64_t number, int64_t examples) {
  return fmt::format("merged-{}-{}", number, examples);
}

bool IsMerged(const Example& example) {
  if (SequencesOf(example) > 1) return true;
  if (!example.key.ends_with("-1")) return false;
  const std::vector<std::string_view> parts = Split(example.key, "-");
  return parts.size() == 3 &&
         example.key == MergedKey(ParseNumber<int64_t>(parts[1]).value_or(0), 1);
}

uint64_t HashOf(const Example& example) {
  uint64_t hash = 0;
  const auto add = [&](const auto& items) {
    hash = HashBytes(items.data(), items.size() * sizeof items[0], hash);
  };
  add(example.key);
  for (const NodeValues& node : example.values) {
    add(node.name);
    add(node.indexes);
    if (const auto* dense = std::get_if<DenseMatrix>(&node.matrix)) {
      add(dense->values);
    } else if (const auto* sparse = std::get_if<SparseMatrix>(&node.matrix)) {
      add(sparse->entries);
    } else {
      const auto& compressed = std::get<CompressedMatrix>(node.matrix);
      add(std::array{compressed.min, compressed.range});
      add(compressed.bytes);
    }
  }
  for (const Supervision& output : example.supervision) {
    add(output.name);
    add(std::array{output.weight});
    add(output.alignment);
    add(output.lattice.finals);
    add(output.lattice.arcs);
    add(output.derivative_weights);
  }
  return hash;
}

void CheckExample(const Example& example) {
  if (example.values.empty()) Fail("expected an input, found none");
  const int32_t sequences = SequencesOf(example);
  CheckNodes(example.values, sequences);
  CheckNodes(example.supervision, sequences);
  for (const NodeValues& node : example.values) {
    if (size_t(RowsOf(node.matrix)) != node.indexes.size()) {
      Fail("expected a row for each of the {} indexes in {}, found {}", node.indexes.size(),
           node.name, RowsOf(node.matrix));
    }
  }
  for (const Supervision& output : example.supervision) CheckSupervision(output);
}

}  // namespace hone::kaldi
