#include "commentary/annotator.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "base/hash.h"
#include "base/progress.h"
#include "chess/pgn_reader.h"
#include "commentary/architecture.h"
#include "commentary/plain_text.h"
#include "commentary/tower_cache.h"
#include "commentary/unusable_games.h"
#include "nnet/transfer.h"

namespace hone::commentary {
namespace {

// Games that add nothing to a batch wait behind one that is not full, up to this much of them.
constexpr size_t kMostWaitingBytes = 16 << 20;

struct WaitingGame {
  // The lines that stood before it.
  std::string remarks;
  chess::PgnGame game;
  // The text to write instead, if it could not be parsed.
  std::optional<std::string> copy;
  // How many moves must have their comments before it is complete, earlier games' too.
  int64_t moves_needed = 0;
  size_t bytes = 0;
};

}  // namespace

class Annotator::State {
 public:
  State(Device& device, const Model& model, const AnnotatorOptions& options, uint64_t seed)
      : device_(device),
        options_(options),
        random_(seed, "comments"),
        model_(model),
        parameters_(UploadWeights(device, model, model_.layout())) {}

  Annotated Annotate(Input& input, Output& output) {
    Annotated counts;
    UnusableGames copied("copied without new comments");
    Progress progress("moves", 0);
    chess::PgnReader reader(input);
    std::string remarks;
    for (chess::PgnText text; reader.Next(text, remarks); ++counts.games) {
      if (text.bytes > chess::kMostPgnBytes || text.tags.size() > chess::kMostPgnTags) {
        Fail("{}, line {}: expected a game of at most {} bytes and {} tags", input.name(),
             text.first_line, chess::kMostPgnBytes, chess::kMostPgnTags);
      }
      if (const auto problem = AddGame(text, remarks)) copied.Add(input.name(), *problem);
      if (waiting_bytes_ > kMostWaitingBytes) RunBatch();
      WriteCompleteGames(output);
      progress.Update(moves_done_);
    }
    RunBatch();
    WriteCompleteGames(output);
    output.Write(ToUtf8(remarks));
    counts.copied_games = copied.count();
    counts.comments = comments_added_;
    return counts;
  }

  std::string Comment(const std::string& fen, const std::string& moves) {
    const chess::PgnText text = {.tags = {{"FEN", fen}}, .movetext = moves + " *"};
    chess::PgnGame game;
    if (const auto problem = chess::ParsePgn(text, chess::PgnDetail::kMainLine, game)) {
      FailUsage("--fen and --moves: {}: {}", problem->kind, problem->detail);
    }
    if (game.moves.empty()) FailUsage("--moves: expected a move, found {}", Excerpt(moves));
    std::string comment;
    ForEachMove(game, false, [&](const chess::PgnMove& move, const MovePlanes& planes) {
      if (&move == &game.moves.back()) Queue(planes, comment);
    });
    RunBatch();
    return comment;
  }

 private:
  std::optional<chess::PgnProblem> AddGame(const chess::PgnText& text, const std::string& remarks) {
    WaitingGame& waiting = waiting_.emplace_back();
    waiting.remarks = remarks;
    auto problem = chess::ParsePgn(text, chess::PgnDetail::kEverything, waiting.game);
    if (problem) {
      waiting.copy = chess::ToPgn(text);
    } else {
      ForEachMove(
          waiting.game, options_.variations,
          [&](chess::PgnMove& move, const MovePlanes& planes) { Queue(planes, move.comment); });
    }
    waiting.moves_needed = moves_done_ + std::ssize(prompts_);
    waiting.bytes = sizeof waiting + text.bytes + remarks.size();
    waiting_bytes_ += waiting.bytes;
    return problem;
  }

  // `comment` must stay where it is until its batch has run.
  void Queue(const MovePlanes& planes, std::string& comment) {
    prompts_.push_back({positions_.Add(planes), random_.Fork(HashBytes(&planes, sizeof planes))});
    comments_.push_back(&comment);
    if (std::ssize(prompts_) == options_.batch_size) RunBatch();
  }

  // An input of a few moves need not pay for a whole batch's memory.
  void MakeRoom(int moves) {
    if (moves <= capacity_) return;
    capacity_ = capacity_ == 0 ? moves : options_.batch_size;
    tower_.emplace(device_, model_.tower, capacity_);
    sampler_.emplace(device_, model_.shape, parameters_, options_.sampling, capacity_);
  }

  void RunBatch() {
    if (prompts_.empty()) return;
    MakeRoom(std::ssize(prompts_));
    std::vector<Subject*> subjects;
    subjects.reserve(prompts_.size());
    for (Prompt& prompt : prompts_) subjects.push_back(&prompt.subject);
    tower_->Place(positions_, subjects);
    const auto tokens = sampler_->Generate(tower_->encodings(), prompts_);
    for (size_t i = 0; i < tokens.size(); ++i) {
      const std::string text = ToSafeComment(model_.vocabulary.Decode(tokens[i]));
      if (text.empty()) continue;
      *comments_[i] += comments_[i]->empty() ? text : " " + text;
      ++comments_added_;
    }
    moves_done_ += std::ssize(prompts_);
    prompts_.clear();
    comments_.clear();
    positions_ = {};
  }

  void WriteCompleteGames(Output& output) {
    const uint64_t before = output.offset();
    while (!waiting_.empty() && waiting_.front().moves_needed <= moves_done_) {
      const WaitingGame& first = waiting_.front();
      output.Write(ToUtf8(first.remarks));
      output.Write(ToUtf8(first.copy ? *first.copy : chess::ToPgn(first.game)));
      waiting_bytes_ -= first.bytes;
      waiting_.pop_front();
    }
    if (output.offset() > before && output.folder().empty()) output.Flush();
  }

  Device& device_;
  AnnotatorOptions options_;
  Random random_;
  Commentator model_;
  Parameters parameters_;
  // The moves that these two have room for.
  int capacity_ = 0;
  std::optional<TowerCache> tower_;
  std::optional<Sampler> sampler_;

  // The batch that is being filled.
  Positions positions_;
  std::vector<Prompt> prompts_;
  std::vector<std::string*> comments_;

  std::deque<WaitingGame> waiting_;
  size_t waiting_bytes_ = 0;
  int64_t moves_done_ = 0;
  int64_t comments_added_ = 0;
};

void AnnotatorOptions::Register(OptionSet& options) {
  sampling.Register(options);
  options.Add("batch-size", &batch_size, 1, 1 << 16, "Moves that get their comments at once");
  options.Add("variations", &variations, "Comment on the moves of variations too");
}

Annotator::Annotator(Device& device, const Model& model, const AnnotatorOptions& options,
                     uint64_t seed)
    : state_(std::make_unique<State>(device, model, options, seed)) {}

Annotator::~Annotator() = default;

Annotated Annotator::Annotate(Input& input, Output& output) {
  return state_->Annotate(input, output);
}

std::string Annotator::Comment(const std::string& fen, const std::string& moves) {
  return state_->Comment(fen, moves);
}

}  // namespace hone::commentary
