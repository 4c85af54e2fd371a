#include "nnue/engine_scores.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/threads.h"
#include "chess/notation.h"
#include "io/input.h"

namespace hone::nnue {
namespace {

constexpr uint64_t kBatchBytes = 1 << 20;
constexpr size_t kLinesPerTask = 128;

struct Line {
  int64_t number = 0;
  std::string text;
};

// Scores up to the first bad line, if there is one.
struct Answer {
  std::string text;
  std::string error;
};

uint64_t BytesWaitingOnStandardInput() {
  int bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 ? bytes : 0;
}

class BatchReader {
 public:
  explicit BatchReader(const std::string& name)
      : input_(name), may_be_interactive_(name == "-" && !input_.size()) {}

  // Empty at the end.
  std::vector<Line> Next() {
    std::vector<Line> lines;
    uint64_t end = 0;
    for (std::string text; (lines.empty() || input_.offset() < end) && input_.ReadLine(text);) {
      ++line_number_;
      if (Trim(text).empty()) continue;
      if (lines.empty()) {
        // Whoever writes may be waiting for the answer, so take only what has already been sent.
        const uint64_t ready = may_be_interactive_ ? BytesWaitingOnStandardInput() : kBatchBytes;
        end = input_.offset() + std::min(ready, kBatchBytes);
      }
      lines.push_back({line_number_, text});
    }
    return lines;
  }

  const std::string& name() const { return input_.name(); }

 private:
  Input input_;
  bool may_be_interactive_;
  int64_t line_number_ = 0;
};

Answer Score(const EngineEvaluator& evaluator, std::span<const Line> lines, bool terms) {
  Answer answer;
  std::vector<binpack::TrainingPosition> positions;
  for (const Line& line : lines) {
    try {
      // All lines after the first would pass for its tail, and go unanswered.
      if (Trim(line.text).find('\r') != std::string::npos) {
        Fail("lines must end with LF or CRLF, not CR");
      }
      positions.push_back(binpack::MakeTrainingPosition(chess::ParseFen(line.text).position));
    } catch (const Error& error) {
      answer.error = fmt::format("line {}: {}", line.number, error.what());
      break;
    }
  }
  std::vector<EngineScore> scores(positions.size());
  evaluator.Evaluate(positions, scores);
  const auto end = std::back_inserter(answer.text);
  for (const EngineScore& score : scores) {
    fmt::format_to(end, "{}", score.score);
    if (terms) fmt::format_to(end, "\t{}\t{}", score.psqt, score.positional);
    answer.text += '\n';
  }
  return answer;
}

}  // namespace

void ScoreOptions::Register(OptionSet& options) {
  options.Add("terms", &terms, "Stockfish nets: add the psqt and positional terms as columns");
  options.Add("overwrite", &overwrite, "Replace OUT if it exists");
}

int64_t ScoreFens(const EngineEvaluator& evaluator, const std::string& fens_name,
                  const std::string& output_name, const ScoreOptions& options) {
  BatchReader reader(fens_name);
  Output output(output_name, options.overwrite ? IfExists::kReplace : IfExists::kFail);
  const auto write = [&](std::string_view text) {
    if (output_name != "-") return output.Write(text);
    Output at_once(output_name, IfExists::kFail);
    at_once.Write(text);
    at_once.Commit();
  };
  int64_t count = 0;
  for (std::vector<Line> lines = reader.Next(); !lines.empty(); lines = reader.Next()) {
    std::vector<Answer> answers((lines.size() + kLinesPerTask - 1) / kLinesPerTask);
    ParallelFor(answers.size(), [&](int64_t task) {
      const std::span<const Line> rest = std::span(lines).subspan(task * kLinesPerTask);
      answers[task] =
          Score(evaluator, rest.first(std::min(rest.size(), kLinesPerTask)), options.terms);
    });
    for (const Answer& answer : answers) {
      write(answer.text);
      if (!answer.error.empty()) Fail("{}, {}", reader.name(), answer.error);
    }
    count += lines.size();
  }
  if (count == 0) Fail("{}: expected one FEN a line, found none", reader.name());
  output.Commit();
  return count;
}

}  // namespace hone::nnue
