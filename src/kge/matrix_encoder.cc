// RESCAL, and TuckER, which is RESCAL on matrices that one product makes from the relations' rows.

#include <algorithm>

#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "kge/encoder.h"
#include "kge/matrix_encoder_kernels.h"

namespace hone::kge {
namespace {

// BySubjectOp on a CPU, which looks a query up once for all the lines of its matrix.
struct WholeMatrixBySubjectOp {
  BySubjectOp terms;
  Matrix out;

  struct Lines {
    BySubjectOp terms;
    int64_t row;
    Query query;

    template <class Lane>
    HONE_INLINE Lane At(int64_t line, int col) const {
      return terms.Term<Lane>(row, query, static_cast<int>(line), col);
    }
  };

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& /*team*/, int64_t row) const {
    float* const sums = out.FloatRow(row);
    if (!terms.Wants(kSubject, row)) {
      std::fill_n(sums, out.cols, 0.0F);
      return 0;
    }
    const Lines lines = {terms, row, terms.block[row]};
    for (int line = 0; line < out.cols; ++line) {
      sums[line] = cpu::VisitRow<Lane>(lines, line, 0, out.cols);
    }
    return 0;
  }
};

class MatrixEncoder : public Encoder {
 public:
  MatrixEncoder(const Pass& pass, int64_t capacity)
      : pass_(pass),
        device_(pass.device),
        dimension_(pass.net.dimension),
        core_(pass.TableOf("core")),
        matrices_(pass.relations()),
        subjects_(device_, capacity, dimension_),
        objects_(device_, capacity, dimension_),
        by_subject_(device_, capacity, dimension_),
        by_object_(device_, capacity, dimension_) {
    if (!core_.weights) return;
    const int32_t rows = pass.net.relation_rows();
    made_ = MatrixBuffer(device_, rows, dimension_ * dimension_);
    if (pass.training) made_gradients_ = MatrixBuffer(device_, rows, made_.cols);
    matrices_.weights = made_.Rows(0, rows);
    matrices_.gradients = made_gradients_.Rows(0, made_gradients_.rows);
  }

  Table relation_candidates() const override { return matrices_; }

  void Prepare() override {
    if (!core_.weights) return;
    device_.Multiply(pass_.relations().weights, Transposed(core_.weights), made_, Write::kAssign);
    if (pass_.training) made_gradients_.Zero();
  }

  void CollectGradients() override {
    if (!core_.weights) return;
    const Table relations = pass_.relations();
    device_.Multiply(made_gradients_, core_.weights, relations.gradients, Write::kAdd);
    device_.Multiply(Transposed(made_gradients_), relations.weights, core_.gradients, Write::kAdd);
  }

  void Forward(const QueryBlock& block, bool predicts_relation, const Matrix& vectors) override {
    const Bilinear form = Gather(block, {});
    if (predicts_relation) return DeriveByRelation({form, vectors});
    DeriveByEntities(form);
    // One of the two is zero in each row.
    AddShared(device_, by_subject_.Rows(0, block.rows), by_object_, vectors);
  }

  void Backward(const QueryBlock& block, bool predicts_relation, const Matrix& gradients) override {
    const Bilinear form = Gather(block, gradients);
    DeriveByEntities(form);
    const Extent extent = {block.rows, dimension_};
    Scatter(device_, extent, GatherBackwardOp{block, pass_.entities(), kSubject, by_subject_});
    Scatter(device_, extent, GatherBackwardOp{block, pass_.entities(), kObject, by_object_});
    if (!predicts_relation) DeriveByRelation({form, {}});
  }

 private:
  Bilinear Gather(const QueryBlock& block, const Matrix& gradients) {
    const Extent extent = {block.rows, dimension_};
    Map(device_, extent, GatherOp{block, pass_.entities(), kSubject, gradients, subjects_});
    Map(device_, extent, GatherOp{block, pass_.entities(), kObject, gradients, objects_});
    return {block, matrices_, subjects_, objects_, gradients};
  }

  void DeriveByEntities(const Bilinear& form) {
    if (device_.is_gpu()) {
      SumRows(device_, {form.block.rows * dimension_, dimension_}, BySubjectOp{form},
              by_subject_.FloatRow(0));
    } else {
      cpu::ForEachRow({form.block.rows, dimension_ * dimension_},
                      WholeMatrixBySubjectOp{{form}, by_subject_}, nullptr);
    }
    Map(device_, {form.block.rows, dimension_}, ByObjectOp{form, by_object_});
  }

  void DeriveByRelation(const ByRelationOp& op) {
    Scatter(device_, {op.block.rows * op.bands(), dimension_}, op);
  }

  Pass pass_;
  Device& device_;
  int dimension_;
  Table core_;
  Table matrices_;
  MatrixBuffer made_;
  MatrixBuffer made_gradients_;
  MatrixBuffer subjects_;
  MatrixBuffer objects_;
  MatrixBuffer by_subject_;
  MatrixBuffer by_object_;
};

}  // namespace

std::unique_ptr<Encoder> NewMatrixEncoder(const Pass& pass, int64_t capacity) {
  return std::make_unique<MatrixEncoder>(pass, capacity);
}

}  // namespace hone::kge
