#pragma once

#include <optional>
#include <vector>

#include "optim/optimizer_options.h"
#include "optim/parameters.h"
#include "optim/vector_kernels.h"

namespace hone {

struct SavedState;

// Orthant-wise limited-memory quasi-Newton (Andrew and Gao, 2007). Minimises a deterministic loss
// plus l1 * |w| + l2 / 2 * w^2; without L1 it is L-BFGS.
class Owlqn {
 public:
  struct Value {
    double loss;
    // Turns what was added to the gradients into the gradient of that loss.
    double gradient_factor;
  };
  // Adds the gradient at the present weights to the gradients, which are zero. Empty to give up.
  using Objective = FunctionRef<std::optional<Value>()>;

  enum class Outcome { kMoved, kConverged, kNoDescent, kNotFinite, kGivenUp };

  Owlqn(Device& device, Parameters& parameters, const OptimizerOptions& options);

  // After kMoved, the weights are those of the objective's last call; otherwise they are unchanged.
  Outcome Iterate(Objective objective);
  // The squared norm of the objective's slope where the last iteration began.
  double slope_squares() const { return slope_squares_; }

  // out = a * x + b * y, for buffers with the parameters' layout.
  void Combine(const Buffer<float>& out, double a, const Buffer<float>& x, double b,
               const Buffer<float>& y);

  void List(SavedState& state);

 private:
  struct Pair {
    Buffer<float> move;
    Buffer<float> gradient_change;
  };

  template <class Op>
  double Sum(const Op& op);
  double Dot(const Buffer<float>& x, const Buffer<float>& y);
  Penalty penalty() const;
  std::optional<double> Evaluate(Objective objective);
  void FindDirection();
  Outcome SearchLine(Objective objective);
  void Accept(double loss);
  Outcome Advance(Objective objective);

  Device& device_;
  Parameters& parameters_;
  OptimizerOptions options_;
  Buffer<BlockSettings> blocks_;
  Buffer<double> total_;
  // The last accepted point, with the gradient of the smooth part and the steepest slope there.
  Buffer<float> point_;
  Buffer<float> gradient_;
  Buffer<float> slope_;
  Buffer<float> direction_;
  // A ring: pair number n, of those since the last restart, lies at n modulo the size.
  std::vector<Pair> pairs_;
  int64_t pair_count_ = 0;
  std::optional<double> loss_;
  std::optional<double> first_slope_squares_;
  double slope_squares_ = 0;
};

}  // namespace hone
