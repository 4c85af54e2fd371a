#include "kaldi/example_merge.h"

#include <algorithm>

#include "base/error.h"

namespace hone::kaldi {
namespace {

AnyMatrix StackMatrices(const Minibatch& examples, size_t node, bool compress) {
  const AnyMatrix& first = examples[0].values[node].matrix;
  const int rows = RowsOf(first);
  const int cols = ColsOf(first);
  if (std::holds_alternative<SparseMatrix>(first)) {
    SparseMatrix stack = {.cols = cols};
    for (const Example& example : examples) {
      const auto& part = std::get<SparseMatrix>(example.values[node].matrix);
      for (int row = 0; row < rows; ++row) stack.AddRow(part.Row(row));
    }
    return stack;
  }
  DenseMatrix stack = {static_cast<int>(rows * examples.size()), cols};
  stack.values.resize(int64_t{stack.rows} * cols);
  for (size_t i = 0; i < examples.size(); ++i) {
    CopyRows(examples[i].values[node].matrix, stack.Row(i * rows).data(), cols);
  }
  if (!compress) return stack;
  try {
    return Compress(stack);
  } catch (const Error& error) {
    Fail("example {}: {}", NameOf(examples), error.what());
  }
}

NodeValues MergeValues(const Minibatch& examples, size_t node, bool compress) {
  const NodeValues& first = examples[0].values[node];
  const int32_t sequences = SequencesOf(examples[0]);
  NodeValues merged = {first.name, {}, StackMatrices(examples, node, compress)};
  merged.indexes.resize(first.indexes.size() * examples.size());
  Index* index = merged.indexes.data();
  for (int32_t i = 0; i < std::ssize(examples); ++i) {
    for (const auto [n, t, x] : first.indexes) *index++ = {n + i * sequences, t, x};
  }
  return merged;
}

Supervision MergeSupervision(const Minibatch& examples, size_t node) {
  const Supervision& first = examples[0].supervision[node];
  Supervision merged;
  merged.name = first.name;
  merged.weight = first.weight;
  merged.frames = first.frames;
  merged.sequences = first.sequences * examples.size();
  merged.indexes.resize(first.indexes.size() * examples.size());
  merged.derivative_weights.resize(first.derivative_weights.size() * examples.size());
  merged.alignment.reserve(merged.indexes.size());
  std::vector<const Lattice*> lattices;
  for (int32_t sequence = 0; const Example& example : examples) {
    const Supervision& part = example.supervision[node];
    for (int32_t n = 0; n < part.sequences; ++n, ++sequence) {
      for (int64_t frame = 0; frame < part.frames; ++frame) {
        const int64_t from = frame * part.sequences + n;
        const int64_t to = frame * merged.sequences + sequence;
        merged.indexes[to] = {sequence, part.indexes[from].t, 0};
        if (!part.derivative_weights.empty())
          merged.derivative_weights[to] = part.derivative_weights[from];
      }
    }
    merged.alignment.insert(merged.alignment.end(), part.alignment.begin(), part.alignment.end());
    lattices.push_back(&part.lattice);
  }
  merged.lattice = Concatenate(lattices);
  return merged;
}

}  // namespace

Example Merge(const Minibatch& examples, bool compress) {
  Example merged;
  for (size_t node = 0; node < examples[0].values.size(); ++node) {
    merged.values.push_back(MergeValues(examples, node, compress));
  }
  std::ranges::sort(merged.values, {}, &NodeValues::name);
  for (size_t node = 0; node < examples[0].supervision.size(); ++node) {
    merged.supervision.push_back(MergeSupervision(examples, node));
  }
  return merged;
}

}  // namespace hone::kaldi
