#pragma once

// A score is computed in two stages. An encoder turns the given slots of a query into one vector,
// and Candidates (candidates.h) compares that vector with every row of the target's table.

#include <memory>

#include "kge/architecture.h"
#include "kge/embedding.h"
#include "optim/parameters.h"

namespace hone::kge {

// Each in [0, 1). The last two are ConvE's.
struct DropoutRates {
  float entities = 0;
  float relations = 0;
  float channels = 0;
  float projection = 0;
};

// What both stages are built from.
struct Pass {
  Device& device;
  Architecture net;
  const Parameters& parameters;
  // Training has a backward pass, and normalises by the statistics of the block.
  bool training = false;
  DropoutRates dropout = {};
  const uint64_t* step_key = nullptr;

  Table TableOf(std::string_view name, float dropout_rate = 0) const {
    return {parameters.Weights(name),
            training ? parameters.Gradients(name) : Matrix(),
            {dropout_rate, step_key}};
  }
  Table entities() const { return TableOf("entities", dropout.entities); }
  Table relations() const { return TableOf("relations", dropout.relations); }
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // The rows among which a relation is predicted.
  virtual Table relation_candidates() const = 0;

  // These two enclose all the blocks that are scored with one state of the weights.
  virtual void Prepare() {}
  virtual void CollectGradients() {}

  // `vectors` has a row for each row of the block, padding included.
  virtual void Forward(const QueryBlock& block, bool predicts_relation, const Matrix& vectors) = 0;
  // Follows the Forward of the same block, and adds to the gradients of the parameters.
  virtual void Backward(const QueryBlock& block, bool predicts_relation,
                        const Matrix& gradients) = 0;
};

// For blocks of up to `capacity` rows.
std::unique_ptr<Encoder> NewEncoder(const Pass& pass, int64_t capacity);

// The length of a query's vector.
int VectorWidth(const Architecture& net, bool predicts_relation);
// The working memory of an encoder for each row of its capacity.
int64_t EncoderBytesPerQuery(const Architecture& net);

// The three families, for NewEncoder.
std::unique_ptr<Encoder> NewElementwiseEncoder(const Pass& pass);
std::unique_ptr<Encoder> NewMatrixEncoder(const Pass& pass, int64_t capacity);
std::unique_ptr<Encoder> NewConvolutionEncoder(const Pass& pass, int64_t capacity);

}  // namespace hone::kge
