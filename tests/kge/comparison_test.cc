// Distances and their gradients against plain sums in double precision.

#include "kge/comparison.h"

#include <algorithm>
#include <cmath>

#include "kge/encoder.h"
#include "support/devices.h"

namespace hone::kge {
namespace {

using hone::testing::RandomFloats;
using hone::testing::RelativeError;
using ComparisonTest = hone::testing::DeviceTest;

// Several parts of each on a CPU, with ragged ends.
constexpr int kQueries = 263;
constexpr int kCandidates = 141;
constexpr int kStride = Padded(kCandidates);

struct Sample {
  Architecture net;
  int width = net.dimension;
  std::vector<float> vectors = RandomFloats(kQueries * width, 1);
  std::vector<float> candidates = RandomFloats(kCandidates * width, 2);
  std::vector<float> slopes = RandomFloats(kQueries * kStride, 3);

  std::vector<double> distances = std::vector<double>(kQueries * kStride);
  std::vector<double> vector_gradients = std::vector<double>(vectors.size());
  std::vector<double> candidate_gradients = std::vector<double>(candidates.size());

  // The first queries lie on a candidate, or as near it as |v|^2 + |c|^2 - 2 v.c cannot tell.
  void Fill() {
    for (int i = 0; i < 8 * width; ++i) {
      constexpr float kOffsets[] = {0, 1e-3F, 1e-2F, 0.3F};
      vectors[i] = candidates[(kCandidates - 8) * width + i] + vectors[i] * kOffsets[i / width % 4];
    }
    for (int query = 0; query < kQueries; ++query) {
      std::fill_n(&slopes[query * kStride + kCandidates], kStride - kCandidates, 0.0F);
      for (int candidate = 0; candidate < kCandidates; ++candidate) AddPair(query, candidate);
    }
  }

  // A distance is the sum of the lengths of some groups of elements.
  void AddPair(int query, int candidate) {
    const int groups = net.distance_norm == 2 ? 1 : net.half_width();
    const auto difference = [&](int col) {
      return double{vectors[query * width + col]} - candidates[candidate * width + col];
    };
    for (int group = 0; group < groups; ++group) {
      double length = 0;
      for (int col = group; col < width; col += groups) length += difference(col) * difference(col);
      length = std::sqrt(length);
      distances[query * kStride + candidate] += length;
      for (int col = group; col < width && length > 0; col += groups) {
        const double gradient = slopes[query * kStride + candidate] * difference(col) / length;
        vector_gradients[query * width + col] -= gradient;
        candidate_gradients[candidate * width + col] += gradient;
      }
    }
  }
};

void Check(Device& device, const Architecture& net) {
  Sample sample = {net};
  sample.Fill();
  const Buffer<float> vectors(device, sample.vectors);
  const Buffer<float> candidates(device, sample.candidates);
  const Buffer<float> scores(device, sample.slopes.size());
  const Buffer<float> vector_gradients(device, sample.vectors);
  const Buffer<float> candidate_gradients(device, sample.candidates);
  const auto rows = [&](const Buffer<float>& buffer) {
    return Matrix::Of(buffer.data(), buffer.size() / net.dimension, net.dimension);
  };
  const Compared block = {rows(vectors), Matrix::Of(scores.data(), kQueries, kStride),
                          rows(vector_gradients)};
  const Parameters none(device, {});
  const auto comparison =
      NewComparison({device, net, none, true}, false, rows(candidates), kQueries);
  comparison->Prepare();
  comparison->Forward(block);
  const std::vector<float> found = scores.Download();
  for (int i = 0; i < std::ssize(found); ++i) {
    if (i % kStride >= kCandidates) continue;
    ASSERT_NEAR(-found[i], sample.distances[i], 3e-6 * sample.distances[i]) << i;
  }
  scores.Upload(sample.slopes);
  comparison->Backward(block, rows(candidate_gradients), Write::kAssign);
  EXPECT_LT(RelativeError(vector_gradients.Download(), sample.vector_gradients), 1e-5);
  EXPECT_LT(RelativeError(candidate_gradients.Download(), sample.candidate_gradients), 1e-5);
}

TEST_P(ComparisonTest, DistancesKeepTheirDigitsBetweenNearAndEqualRows) {
  for (const Architecture& net : std::initializer_list<Architecture>{
           {.scorer = Scorer::kTransE, .dimension = 21, .distance_norm = 1},
           {.scorer = Scorer::kRotatE, .dimension = 42, .distance_norm = 1},
           {.scorer = Scorer::kTransE, .dimension = 21, .distance_norm = 2},
           {.scorer = Scorer::kRotatE, .dimension = 40, .distance_norm = 2}}) {
    SCOPED_TRACE(net.ScorerName() + " L" + std::to_string(net.distance_norm));
    Check(device(), net);
  }
}

ON_EVERY_DEVICE(ComparisonTest);

}  // namespace
}  // namespace hone::kge
