#include <algorithm>
#include <numeric>

#include "base/tool.h"
#include "games/move_index.h"
#include "games/planes.h"
#include "games/training_data.h"

namespace hone::games {
namespace {

constexpr std::string_view kUsage = R"(
Prints the held-out accuracy of always playing the legal move that is most frequent in training.

Usage:   frequent_move [options] GAMES...
Example: frequent_move exp/default/chunks
)";

constexpr int64_t kBatchSize = 4096;

// With the mover as White. The planes do not tell en passant.
chess::Position PositionOf(const Planes& planes) {
  using namespace chess;
  const uint64_t* block = planes.words + (kHistoryPlies - 1) * kBlockPlanes;
  Bitboard bits[3] = {};
  Bitboard black = 0;
  for (int type = 0; type < kNumPieceTypes; ++type) {
    black |= block[kNumPieceTypes + type];
    for (int bit = 0; bit < 3; ++bit) {
      if (((type + 1) >> bit & 1) != 0) bits[bit] |= block[type] | block[kNumPieceTypes + type];
    }
  }
  Position position({bits[0], bits[1], bits[2]}, black, kWhite);
  position.set_castling_rights((block[kBlockPlanes] & CastlingRight(kWhite, kShort)) |
                               (block[kBlockPlanes + 1] & CastlingRight(kWhite, kLong)));
  return position;
}

int BestMove(const SampleBatch& batch, const Targets& targets) {
  return std::ranges::max_element(batch.policy.begin() + targets.policy_begin,
                                  batch.policy.begin() + targets.policy_end, {}, &MoveShare::share)
      ->move;
}

std::vector<int> MovesByFrequency(const std::vector<std::string>& files) {
  TrainingData data(files, {}, 0);
  std::vector<int64_t> counts(kPolicySize);
  SampleBatch batch;
  for (int64_t left = data.positions_per_pass(); left > 0; left -= kBatchSize) {
    data.Next(std::min(left, kBatchSize), batch);
    for (const Targets& targets : batch.targets) ++counts[BestMove(batch, targets)];
  }
  std::vector<int> moves(kPolicySize);
  std::iota(moves.begin(), moves.end(), 0);
  std::ranges::stable_sort(moves, std::greater(), [&](int move) { return counts[move]; });
  return moves;
}

void Run(Tool& tool) {
  const std::vector<std::string> files = tool.Parse(1, Tool::kAny);
  const std::vector<int> moves = MovesByFrequency(files);
  int64_t right = 0;
  int64_t examples = 0;
  ReadEveryPosition(files, {{}, {}, /*held_out=*/true}, kBatchSize, [&](const SampleBatch& batch) {
    for (size_t i = 0; i < batch.planes.size(); ++i, ++examples) {
      const chess::Position position = PositionOf(batch.planes[i]);
      const int played = BestMove(batch, batch.targets[i]);
      right += played == *std::ranges::find_if(moves, [&](int move) {
                 return move == played || MoveOfIndex(position, move);
               });
    }
  });
  Report("accuracy", fmt::format("{:.4f}", static_cast<double>(right) / examples));
  Report("examples", examples);
}

}  // namespace
}  // namespace hone::games

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, games::kUsage, [](Tool& tool) { games::Run(tool); });
}
