#include "kaldi/example_edit.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace hone::kaldi {
namespace {

template <class Nodes>
auto& Named(Nodes& nodes, std::string_view name, const std::string& key) {
  for (auto& node : nodes) {
    if (node.name == name) return node;
  }
  Fail("example {}: expected a node named {}, found none", key, name);
}

AnyMatrix TakeRows(const AnyMatrix& matrix, const std::vector<int>& rows) {
  if (const auto* sparse = std::get_if<SparseMatrix>(&matrix)) {
    SparseMatrix part = {.cols = sparse->cols};
    for (const int row : rows) part.AddRow(sparse->Row(row));
    return part;
  }
  const DenseMatrix dense = ToDense(matrix);
  DenseMatrix part = {static_cast<int>(rows.size()), dense.cols};
  part.values.resize(rows.size() * dense.cols);
  for (int i = 0; i < part.rows; ++i) std::ranges::copy(dense.Row(rows[i]), part.Row(i).begin());
  return part;
}

void KeepFrames(NodeValues& node, int64_t first, int64_t last, const std::string& key) {
  std::vector<int> rows;
  std::vector<Index> indexes;
  for (int row = 0; const Index& index : node.indexes) {
    if (index.t >= first && index.t <= last) {
      rows.push_back(row);
      indexes.push_back(index);
    }
    ++row;
  }
  if (rows.empty()) Fail("example {}: expected frames of {} to remain, found none", key, node.name);
  if (rows.size() == node.indexes.size()) return;
  node.matrix = TakeRows(node.matrix, rows);
  node.indexes = std::move(indexes);
}

void Shift(std::vector<Index>& indexes, int shift) {
  for (Index& index : indexes) index.t += shift;
}

}  // namespace

void ShiftFrames(Example& example, int shift) {
  if (shift == 0) return;
  for (NodeValues& node : example.values) {
    if (node.name != "ivector") Shift(node.indexes, shift);
  }
  for (Supervision& output : example.supervision) {
    const double step = FrameStepOf(output);
    Shift(output.indexes, static_cast<int>(step * std::floor(0.5 + shift / step)));
  }
}

std::pair<int, int> OutputFramesOf(const Example& example) {
  if (!example.supervision.empty()) {
    Fail("example {}: frames and context can be cut from plain examples only", example.key);
  }
  const auto [first, last] =
      std::ranges::minmax(Named(example.values, "output", example.key).indexes, {}, &Index::t);
  return {first.t, last.t};
}

bool SelectFrames(Example& example, const FrameSelection& selection) {
  auto [first, last] = OutputFramesOf(example);
  if (selection.frame) {
    if (*selection.frame < first || *selection.frame > last) return false;
    first = last = *selection.frame;
    KeepFrames(Named(example.values, "output", example.key), first, last, example.key);
  }
  const auto reach = [](int context) -> int64_t { return context < 0 ? INT32_MAX : context; };
  KeepFrames(Named(example.values, "input", example.key), first - reach(selection.left_context),
             last + reach(selection.right_context), example.key);
  return true;
}

void ScaleOutput(Example& example, float weight) {
  if (!example.supervision.empty()) {
    Named(example.supervision, "output", example.key).weight *= weight;
    return;
  }
  AnyMatrix& matrix = Named(example.values, "output", example.key).matrix;
  if (auto* sparse = std::get_if<SparseMatrix>(&matrix)) {
    for (SparseMatrix::Entry& entry : sparse->entries) entry.value *= weight;
  } else if (auto* compressed = std::get_if<CompressedMatrix>(&matrix)) {
    compressed->min *= weight;
    compressed->range *= weight;
  } else {
    for (float& value : std::get<DenseMatrix>(matrix).values) value *= weight;
  }
}

void RenameOutput(Example& example, const std::string& name) {
  if (example.supervision.empty()) {
    Named(example.values, "output", example.key).name = name;
  } else {
    Named(example.supervision, "output", example.key).name = name;
  }
}

}  // namespace hone::kaldi
