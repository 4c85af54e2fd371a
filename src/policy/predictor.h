#pragma once

#include <string_view>
#include <vector>

#include "chess/position.h"
#include "io/input.h"
#include "io/output.h"
#include "policy/frozen_network.h"

namespace hone::policy {

// Answers each position with a line: `value V`, and then each legal move with its probability, the
// likeliest first. Where there is no move it has the true value and `ending checkmate` or
// `ending stalemate`.
class Predictor {
 public:
  // A `top` of 0 shows all moves.
  Predictor(Device& device, const Model& model, int top, Output& output);

  // Both take what ParsePositionLine does.
  void Answer(std::string_view line);
  // Stops at the first bad line, after answering those before it. Returns how many it answered.
  int64_t AnswerLines(Input& input);

 private:
  void Queue(std::string_view line);
  void Flush();

  size_t top_;
  Output& output_;
  FrozenNetwork network_;
  DeviceBatch batch_;
  games::SampleBatch queued_;
  std::vector<chess::Position> positions_;
};

}  // namespace hone::policy
