#pragma once

// Attention within each comment of a slice. No probability is stored: the backward pass finds them
// again from the logarithm of each softmax's sum.

#include "commentary/packed.h"
#include "compute/device.h"

namespace hone::commentary {

struct Attention {
  enum class Over {
    kEarlierTokens,
    kMemory,
    // All heads have the same keys and values, which get no gradient. Only a CPU does this.
    kSharedMemory,
  };

  Over over;
  Slice slice;
  int heads;
  float scale;
  Dropout dropout;
  // In the device's operand type, with the heads side by side. The outputs are contiguous.
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix outputs;
  // [row][head]
  float* log_sums;
};

struct AttentionGradients {
  // Given, and contiguous.
  Matrix outputs;
  // Assigned.
  Matrix queries;
  Matrix keys;
  Matrix values;
  // Room for the dot product of each output with its gradient, [row][head].
  float* dots;
};

// The part of an Attention that belongs to one head of one comment.
struct AttentionHead {
  HONE_INLINE AttentionHead(const Attention& attention, const PackedComment& comment, int head)
      : size(attention.queries.cols / attention.heads),
        first_col(head * size),
        first_row(comment.first_row),
        queries(comment.length),
        causal(attention.over == Attention::Over::kEarlierTokens),
        first_key(causal ? comment.first_key : comment.memory * kMemoryVectors),
        keys(causal ? comment.keys : kMemoryVectors),
        first_counter(comment.noise + (causal ? head * queries : head)),
        counters_per_query(causal ? 1 : attention.heads),
        counters_per_key(queries * attention.heads) {}

  HONE_INLINE int KeysSeenBy(int query) const { return causal ? keys - queries + query + 1 : keys; }
  // For dropout. Counters are neighbours where a CPU has the queries in one lane.
  HONE_INLINE uint32_t Counter(int query, int key) const {
    return first_counter + query * counters_per_query + key * counters_per_key;
  }

  int size;
  int first_col;
  int first_row;
  int queries;
  bool causal;
  int first_key;
  int keys;
  uint32_t first_counter;
  uint32_t counters_per_query;
  uint32_t counters_per_key;
};

// Both leave zeros in the rows of padding.
void Attend(Device& device, const Attention& attention);
void AttendBackward(Device& device, const Attention& attention,
                    const AttentionGradients& gradients);

// The two schedules, which touch the comments' rows only and are given the dots.
void AttendOnCpu(const Attention& attention);
void AttendBackwardOnCpu(const Attention& attention, const AttentionGradients& gradients);
void AttendOnGpu(Device& device, const Attention& attention);
void AttendBackwardOnGpu(Device& device, const Attention& attention,
                         const AttentionGradients& gradients);

}  // namespace hone::commentary
