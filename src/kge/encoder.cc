#include "kge/encoder.h"

namespace hone::kge {
namespace {

bool HasRelationMatrices(const Architecture& net) {
  return net.scorer == Scorer::kRescal || net.scorer == Scorer::kTucker;
}

}  // namespace

std::unique_ptr<Encoder> NewEncoder(const Pass& pass, int64_t capacity) {
  if (pass.net.scorer == Scorer::kConvE) return NewConvolutionEncoder(pass, capacity);
  if (HasRelationMatrices(pass.net)) return NewMatrixEncoder(pass, capacity);
  return NewElementwiseEncoder(pass);
}

int VectorWidth(const Architecture& net, bool predicts_relation) {
  if (!predicts_relation) return net.entity_width();
  if (HasRelationMatrices(net)) return net.dimension * net.dimension;
  // How far a rotation takes the subject from the object depends on both, not on one vector.
  if (net.scorer == Scorer::kRotatE) return 2 * net.dimension;
  return net.relation_width();
}

int64_t EncoderBytesPerQuery(const Architecture& net) {
  int64_t floats = 0;
  if (HasRelationMatrices(net) || net.scorer == Scorer::kConvE) floats += 4 * net.entity_width();
  if (net.scorer == Scorer::kConvE) {
    floats +=
        net.convolution().positions() * (ConvolutionShape::kTaps + 2 * ConvolutionShape::kChannels);
  }
  return floats * sizeof(float);
}

}  // namespace hone::kge
