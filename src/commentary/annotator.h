#pragma once

// Has a model comment on games.

#include <memory>
#include <string>

#include "commentary/sampler.h"

namespace hone::commentary {

struct AnnotatorOptions {
  void Register(OptionSet& options);

  SamplingOptions sampling;
  int batch_size = 128;
  bool variations = true;
};

struct Annotated {
  int64_t games = 0;
  // Of those, the ones that could not be parsed.
  int64_t copied_games = 0;
  int64_t comments = 0;
};

// A comment depends on the seed and on what the model sees of its move. Other games and the batch
// size change it only through rounding.
class Annotator {
 public:
  Annotator(Device& device, const Model& model, const AnnotatorOptions& options, uint64_t seed);
  ~Annotator();

  // Writes each game of the PGN, in UTF-8, with a comment added to every move. It holds only a few
  // batches of moves at a time. The caller commits the output.
  Annotated Annotate(Input& input, Output& output);

  // On the last of `moves`, which are in SAN or UCI and lead on from `fen`.
  std::string Comment(const std::string& fen, const std::string& moves);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::commentary
