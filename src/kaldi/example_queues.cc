#include "kaldi/example_queues.h"

#include <algorithm>
#include <utility>

namespace hone::kaldi {
namespace {

template <class T>
void AppendBytes(std::string& bytes, const T* values, size_t count = 1) {
  bytes.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

template <class Node>
void AppendNode(std::string& shape, const Node& node, std::initializer_list<size_t> traits) {
  const size_t rows = node.indexes.size();
  AppendBytes(shape, node.name.c_str(), node.name.size() + 1);
  AppendBytes(shape, traits.begin(), traits.size());
  AppendBytes(shape, &rows);
  AppendBytes(shape, node.indexes.data(), rows);
}

void DescribeShape(const Example& example, std::string& shape) {
  shape.clear();
  for (const NodeValues& node : example.values) {
    AppendNode(shape, node,
               {size_t(ColsOf(node.matrix)), std::holds_alternative<SparseMatrix>(node.matrix)});
  }
  for (const Supervision& output : example.supervision) {
    AppendNode(shape, output, {output.derivative_weights.size()});
    AppendBytes(shape, &output.weight);
  }
}

// Its longest list of indexes, by which the rules tell examples apart.
int LengthOf(const Example& example) {
  size_t length = 0;
  for (const NodeValues& node : example.values) length = std::max(length, node.indexes.size());
  for (const Supervision& output : example.supervision)
    length = std::max(length, output.indexes.size());
  return length;
}

}  // namespace

Minibatch TakeFirst(Minibatch& queue, int64_t count) {
  Minibatch taken(std::move_iterator(queue.begin()), std::move_iterator(queue.begin() + count));
  queue.erase(queue.begin(), queue.begin() + count);
  return taken;
}

Example ShuffleBuffer::Take() {
  std::swap(examples_[random_.Below(examples_.size())], examples_.back());
  Example example = std::move(examples_.back());
  examples_.pop_back();
  return example;
}

Minibatch ShapeQueues::Add(Example example) {
  DescribeShape(example, shape_);
  const int size = sizes_.Largest(LengthOf(example), INT32_MAX);
  const auto queue = queues_.try_emplace(shape_).first;
  queue->second.push_back(std::move(example));
  if (std::ssize(queue->second) < size) return {};
  if (std::ssize(queue->second) > size) return TakeFirst(queue->second, size);
  return std::move(queues_.extract(queue).mapped());
}

Minibatch ShapeQueues::TakeRest() {
  for (; !queues_.empty(); queues_.erase(queues_.begin())) {
    Minibatch& queue = queues_.begin()->second;
    if (queue.empty()) continue;
    int size = sizes_.Largest(LengthOf(queue[0]), queue.size());
    if (size == 0 && !keep_remainder_) continue;
    return TakeFirst(queue, size > 0 ? size : queue.size());
  }
  return {};
}

}  // namespace hone::kaldi
