#include "commentary/prepare.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/options.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/threads.h"
#include "chess/pgn_reader.h"
#include "commentary/chunk.h"
#include "commentary/unusable_games.h"
#include "games/chunk_folder.h"
#include "games/game_files.h"

namespace hone::commentary {
namespace {

// PGN that the threads parse at a time.
constexpr size_t kGroupBytes = 1 << 20;

// Tags and comments play no part, so two annotations of one game stay together.
uint64_t HashOf(const chess::PgnGame& game) {
  std::string text = chess::ToFen(game.start.position);
  for (const chess::PgnMove& move : game.moves) text += chess::ToUci(move.move);
  return HashBytes(text.data(), text.size());
}

struct ReadGame {
  chess::PgnText text;
  std::optional<chess::PgnProblem> problem;
  // With a problem, only its main line is.
  bool is_usable = false;
  uint64_t hash = 0;
  Examples kept;
  std::vector<Verdict> verdicts;
  int64_t comments_on_no_move = 0;
};

void CollectComments(const Cleaner& cleaner, ReadGame& read) {
  chess::PgnGame game;
  read.problem = chess::ParsePgn(read.text, chess::PgnDetail::kEverything, game);
  // A slip in one variation should not cost the whole game.
  read.is_usable = !read.problem || !chess::ParsePgn(read.text, chess::PgnDetail::kMainLine, game);
  if (!read.is_usable) return;
  read.hash = HashOf(game);
  read.comments_on_no_move = game.comment.empty() ? 0 : 1;
  ForEachMove(game, true, [&](chess::PgnMove& move, const MovePlanes& planes) {
    read.comments_on_no_move += move.comment_before.empty() ? 0 : 1;
    if (move.comment.empty()) return;
    read.verdicts.push_back(cleaner.Clean(move.comment));
    if (read.verdicts.back() == Verdict::kKept) read.kept.Add(planes, std::move(move.comment));
  });
}

class Preparer {
 public:
  Preparer(const PrepareOptions& options, uint64_t seed, games::ChunkFolder& folder)
      : options_(options),
        cleaner_(options.cleaning),
        split_(seed, "validation"),
        folder_(folder) {}

  void Read(const DataFile& file) {
    Input input(file.name);
    HoldsChunk(input) ? ReadChunk(input, file.part) : ReadPgn(input);
  }

  Prepared Finish() {
    if (totals_[kTraining] == 0) TrainOnValidation();
    for (const Part part : {kValidation, kTraining}) {
      if (waiting_[part].size() > 0) WriteChunk(part);
    }
    if (totals_[kValidation] == 0 && options_.validation_fraction > 0) {
      Warn("No game was held out, so training will not be validated");
    }
    const std::string vocabulary = TrainVocabulary(vocabulary_text_, options_.vocabulary);
    writing_.Wait();
    folder_.Write(kVocabularyFile, vocabulary);
    folder_.Commit();
    counts_.vocabulary = Vocabulary(vocabulary, kVocabularyFile).size();
    counts_.validation_examples = totals_[kValidation];
    counts_.skipped_games = skipped_.count();
    counts_.games_without_variations = pruned_.count();
    return counts_;
  }

 private:
  void ReadPgn(Input& input) {
    chess::PgnReader reader(input);
    for (bool more = true; more;) {
      std::vector<ReadGame> group;
      chess::PgnText text;
      for (size_t bytes = 0; bytes < kGroupBytes && (more = reader.Next(text));) {
        bytes += sizeof(ReadGame) + text.bytes;
        group.emplace_back().text = text;
      }
      ParallelFor(group.size(), [&](int64_t game) { CollectComments(cleaner_, group[game]); });
      for (ReadGame& game : group) AddGame(input.name(), game);
    }
  }

  void AddGame(const std::string& file, ReadGame& game) {
    if (!game.is_usable) return skipped_.Add(file, *game.problem);
    if (game.problem) pruned_.Add(file, *game.problem);
    ++counts_.games;
    counts_.comments_on_no_move += game.comments_on_no_move;
    for (const Verdict verdict : game.verdicts) Count(verdict);
    for (int64_t i = 0; i < game.kept.size(); ++i) {
      Add(PartOf(game.hash), game.kept.moves[i], std::move(game.kept.comments[i]));
    }
  }

  // A chunk does not tell games apart, so one that is in no part is split by position.
  void ReadChunk(Input& input, std::optional<Part> part) {
    for (Examples examples; ReadExamples(input, examples);) {
      std::vector<Verdict> verdicts(examples.size());
      ParallelFor(examples.size(),
                  [&](int64_t i) { verdicts[i] = cleaner_.Clean(examples.comments[i]); });
      for (int64_t i = 0; i < examples.size(); ++i) {
        Count(verdicts[i]);
        if (verdicts[i] != Verdict::kKept) continue;
        const MovePlanes& move = examples.moves[i];
        Add(part.value_or(PartOf(HashBytes(&move.before, sizeof move.before))), move,
            std::move(examples.comments[i]));
      }
    }
  }

  Part PartOf(uint64_t hash) const {
    return split_.Fork(hash).Uniform() < options_.validation_fraction ? kValidation : kTraining;
  }

  void Count(Verdict verdict) { ++counts_.comments.at(static_cast<int>(verdict)); }

  void Add(Part part, const MovePlanes& move, std::string comment) {
    waiting_[part].Add(move, std::move(comment));
    ++totals_[part];
    if (waiting_[part].size() == options_.examples_per_chunk) WriteChunk(part);
    progress_.Update(totals_[kTraining] + totals_[kValidation]);
  }

  // On spare threads, while the next is filled.
  void WriteChunk(Part part) {
    writing_.Wait();
    std::swap(full_, waiting_[part]);
    waiting_[part].moves.clear();
    waiting_[part].comments.clear();
    const std::string name = fmt::format("{}/{:09}.chunk", kPartFolders[part], ++chunks_[part]);
    writing_.Start([this, name] { folder_.Write(name, ToChunk(full_)); });
    if (part != kTraining) return;
    for (const std::string& comment : full_.comments) vocabulary_text_.Add(comment);
  }

  // A corpus of a game or two may be held out whole by chance.
  void TrainOnValidation() {
    if (totals_[kValidation] == 0) FailWithoutExamples();
    if (chunks_[kValidation] > 0) Fail("every comment was held out; lower --validation-fraction");
    std::swap(waiting_[kTraining], waiting_[kValidation]);
    std::swap(totals_[kTraining], totals_[kValidation]);
  }

  [[noreturn]] void FailWithoutExamples() const {
    std::string dropped;
    for (size_t i = 0; i < kVerdictKeys.size(); ++i) {
      if (counts_.comments[i] > 0) {
        dropped += fmt::format("; {} {}", kVerdictKeys[i], counts_.comments[i]);
      }
    }
    Fail("expected comments on moves, found none to keep in {} games{}", counts_.games, dropped);
  }

  const PrepareOptions& options_;
  Cleaner cleaner_;
  Random split_;
  games::ChunkFolder& folder_;
  Prepared counts_;
  UnusableGames skipped_{"skipped"};
  UnusableGames pruned_{"read without its variations"};
  Examples waiting_[kParts];
  int64_t totals_[kParts] = {};
  int chunks_[kParts] = {};
  VocabularyText vocabulary_text_;
  Progress progress_{"examples", 0};
  Examples full_;
  // Last, so that it ends before what it uses.
  BackgroundTask writing_;
};

}  // namespace

void PrepareOptions::Register(OptionSet& options) {
  cleaning.Register(options);
  vocabulary.Register(options);
  options.Add("validation-fraction", &validation_fraction, 0, 0.9,
              "Share of the games that is held out, by a hash of their moves and --seed");
  options.Add("examples-per-chunk", &examples_per_chunk, 1, 500'000, "Most examples in a file");
  options.Add("overwrite", &overwrite, "Replace the examples and the vocabulary in OUT-DIR");
}

Prepared PrepareCommentary(const std::vector<std::string>& inputs, const std::string& folder,
                           const PrepareOptions& options, uint64_t seed) {
  games::WarnOfPackedFiles(inputs);
  const std::vector<DataFile> files = ListDataFiles(inputs, /*with_pgn=*/true);
  games::ChunkFolder output(folder, inputs, options.overwrite,
                            {kPartFolders[kTraining], kPartFolders[kValidation], kVocabularyFile});
  Preparer preparer(options, seed, output);
  for (const DataFile& file : files) preparer.Read(file);
  return preparer.Finish();
}

}  // namespace hone::commentary
