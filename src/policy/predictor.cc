#include "policy/predictor.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "chess/moves.h"
#include "chess/notation.h"
#include "chess/position_list.h"
#include "games/move_index.h"
#include "policy/position_line.h"

namespace hone::policy {
namespace {

constexpr int kBatchSize = 256;

struct Candidate {
  chess::Move move;
  double logit;
};

std::string Describe(const chess::Position& position, const Prediction& prediction, size_t top) {
  std::vector<Candidate> candidates;
  for (const chess::Move move : chess::LegalMoves(position)) {
    const int index = games::MoveIndex(position.side_to_move(), move);
    candidates.push_back({move, prediction.logits[index]});
  }
  if (candidates.empty()) {
    return position.InCheck() ? "value -1.000000 ending checkmate\n"
                              : "value 0.000000 ending stalemate\n";
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::logit);
  const auto odds = [&](const Candidate& one) { return std::exp(one.logit - candidates[0].logit); };
  double total = 0;
  for (const Candidate& candidate : candidates) total += odds(candidate);
  if (!std::isfinite(total + prediction.value)) {
    Fail("the model's outputs are not finite in the position {}", chess::ToFen(position));
  }
  if (top > 0 && top < candidates.size()) candidates.resize(top);
  std::string line = fmt::format("value {:.6f}", prediction.value);
  for (const Candidate& candidate : candidates) {
    fmt::format_to(std::back_inserter(line), " {} {:.6f}", chess::ToUci(candidate.move),
                   odds(candidate) / total);
  }
  return line + '\n';
}

}  // namespace

Predictor::Predictor(Device& device, const Model& model, int top, Output& output)
    : top_(top), output_(output), network_(device, model, kBatchSize), batch_(device, kBatchSize) {}

void Predictor::Queue(std::string_view line) {
  const games::History game = ParsePositionLine(line);
  queued_.planes.push_back(game.planes());
  positions_.push_back(game.position());
}

void Predictor::Flush() {
  if (positions_.empty()) return;
  batch_.Send(queued_);
  const std::vector<Prediction> predictions = network_.Predict(batch_);
  for (size_t i = 0; i < positions_.size(); ++i) {
    output_.Write(Describe(positions_[i], predictions[i], top_));
  }
  output_.Flush();
  queued_.planes.clear();
  positions_.clear();
}

void Predictor::Answer(std::string_view line) {
  Queue(line);
  Flush();
}

int64_t Predictor::AnswerLines(Input& input) {
  int64_t number = 0;
  int64_t answered = 0;
  for (std::string line; input.ReadLine(line);) {
    ++number;
    if (!chess::IsBlankOrComment(line)) {
      try {
        Queue(line);
      } catch (const Error& error) {
        Flush();
        Fail("{}, line {}: {}", input.name(), number, error.what());
      }
      ++answered;
    }
    // Whoever writes may be waiting for the answers so far.
    if (positions_.size() == kBatchSize || !input.LineReady()) Flush();
  }
  Flush();
  if (answered == 0) Fail("{}: expected one position a line, found none", input.name());
  return answered;
}

}  // namespace hone::policy
