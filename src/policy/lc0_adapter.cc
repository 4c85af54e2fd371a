#include "policy/lc0_adapter.h"

#include "games/move_index.h"
#include "games/planes.h"

namespace hone::policy {
namespace {

using namespace games;
using Integers = OnnxGraph::Integers;

constexpr int kHistoryPlanes = kHistoryPlies * kBlockPlanes;
constexpr int kCells = kInputPlanes * kSquares;
constexpr int kLc0ClockPlane = 109;
constexpr float kClockScale = 1.0F / 99;

std::string Gather(OnnxGraph& graph, const std::string& rows, const Integers& columns) {
  return graph.Node("Gather", {rows, graph.Indexes(columns)}, {{"axis", int64_t{1}}});
}

std::string GatherCells(OnnxGraph& graph, const std::string& lc0_planes, const Integers& cells) {
  return Gather(graph, graph.Reshape(lc0_planes, {int64_t{kLc0Planes} * kSquares}), cells);
}

// lc0 has the newest block first, shows all as the present mover sees them, and has the long
// castling right before the short one.
int Lc0Cell(int plane, int square) {
  if (plane == kInputPlanes - 1) return kLc0ClockPlane * kSquares + square;
  if (plane >= kHistoryPlanes) return (plane ^ 1) * kSquares + square;
  const int plies_ago = kHistoryPlies - 1 - plane / kBlockPlanes;
  int within = plane % kBlockPlanes;
  if (plies_ago % 2 == 1 && within != kRepetitionPlane) {
    within = (within + chess::kNumPieceTypes) % kRepetitionPlane;
    square = chess::Relative(chess::kBlack, square);
  }
  return (plies_ago * kBlockPlanes + within) * kSquares + square;
}

// lc0 leaves the blocks before the start of a game empty; we repeat the first position.
std::string FillHistory(OnnxGraph& graph, const std::string& cells) {
  const Planes start = History().planes();
  Integers king_cells;
  std::vector<float> fillings(size_t{kHistoryPlies} * kCells);
  for (int plane = 0; plane < kHistoryPlanes; ++plane) {
    for (int square = 0; square < kSquares; ++square) {
      const int cell = plane * kSquares + square;
      if (plane % kBlockPlanes == chess::kKing) king_cells.push_back(cell);
      fillings[plane / kBlockPlanes * kCells + cell] = start.words[plane] >> square & 1;
    }
  }
  const std::string kings = graph.Node(
      "ReduceMax", {graph.Reshape(Gather(graph, cells, king_cells), {kHistoryPlies, kSquares})},
      {{"axes", Integers{2}}, {"keepdims", int64_t{0}}});
  const std::string empty = graph.Node("Sub", {graph.Floats("one", {1}, {{1.0F}}), kings});
  const std::string filling =
      graph.Node("MatMul", {empty, graph.Floats("start", {kHistoryPlies, kCells}, fillings)});
  return graph.Node("Add", {cells, filling});
}

}  // namespace

std::string PlanesFromLc0(OnnxGraph& graph, const std::string& lc0_planes) {
  Integers sources;
  for (int cell = 0; cell < kCells; ++cell) {
    sources.push_back(Lc0Cell(cell / kSquares, cell % kSquares));
  }
  const std::string cells = FillHistory(graph, GatherCells(graph, lc0_planes, sources));
  std::vector<float> scales(kInputPlanes, 1);
  scales.back() = kClockScale;
  return graph.Node("Mul", {graph.Reshape(cells, {kInputPlanes, 8, 8}),
                            graph.Floats("scales", {kInputPlanes, 1, 1}, scales)});
}

// lc0 has no index for a promotion to a knight: that is the plain move, when a pawn makes it.
std::string LogitsForLc0(OnnxGraph& graph, const std::string& logits,
                         const std::string& lc0_planes) {
  Integers by_others;
  Integers by_pawns;
  Integers pawn_cells;
  for (chess::Move move : Lc0Moves()) {
    by_others.push_back(MoveIndex(chess::kWhite, move));
    const bool may_promote = move.kind == chess::MoveKind::kOrdinary &&
                             chess::RankOf(move.from) == 6 && chess::RankOf(move.to) == 7 &&
                             std::abs(chess::FileOf(move.to) - chess::FileOf(move.from)) <= 1;
    if (may_promote) move = {move.from, move.to, chess::MoveKind::kPromotion, chess::kKnight};
    by_pawns.push_back(MoveIndex(chess::kWhite, move));
    pawn_cells.push_back(move.from);
  }
  constexpr int64_t kOnnxBool = 9;
  const std::string is_pawn =
      graph.Node("Cast", {GatherCells(graph, lc0_planes, pawn_cells)}, {{"to", kOnnxBool}});
  return graph.Node("Where",
                    {is_pawn, Gather(graph, logits, by_pawns), Gather(graph, logits, by_others)});
}

}  // namespace hone::policy
