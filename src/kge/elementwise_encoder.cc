// ComplEx, DistMult, CP, SimplE, TransE and RotatE.

#include "compute/map.h"
#include "kge/elementwise_kernels.h"
#include "kge/encoder.h"

namespace hone::kge {
namespace {

class ElementwiseEncoder : public Encoder {
 public:
  explicit ElementwiseEncoder(const Pass& pass) : pass_(pass) {}

  Table relation_candidates() const override { return pass_.relations(); }

  void Forward(const QueryBlock& block, bool /*predicts_relation*/,
               const Matrix& vectors) override {
    const EncodeOp op = {Of(block), vectors};
    Map(pass_.device, {block.rows, op.half}, op);
  }

  void Backward(const QueryBlock& block, bool /*predicts_relation*/,
                const Matrix& gradients) override {
    const EncodeBackwardOp op = {Of(block), gradients};
    Scatter(pass_.device, {block.rows, op.half}, op);
  }

 private:
  Elementwise Of(const QueryBlock& block) const {
    return {pass_.net.scorer, block, pass_.entities(), pass_.relations(), pass_.net.half_width()};
  }

  Pass pass_;
};

}  // namespace

std::unique_ptr<Encoder> NewElementwiseEncoder(const Pass& pass) {
  return std::make_unique<ElementwiseEncoder>(pass);
}

}  // namespace hone::kge
