#include "nnue/engine_scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/line_fault.h"
#include "base/round_up.h"
#include "base/threads.h"
#include "binpack/text_records.h"
#include "chess/position_list.h"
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

// Empty at the end. Whoever writes may be waiting for the answers, so a batch takes only the lines
// that have already been sent.
std::vector<Line> ReadBatch(Input& input, int64_t& line_number) {
  std::vector<Line> lines;
  const uint64_t end = input.offset() + kBatchBytes;
  const auto wants_more = [&] {
    return lines.empty() || (input.offset() < end && input.LineReady());
  };
  for (std::string text; wants_more() && input.ReadLine(text);) {
    ++line_number;
    if (!chess::IsBlankOrComment(text)) lines.push_back({line_number, text});
  }
  return lines;
}

// Appends the positions up to the first bad line, and returns what is wrong with that.
std::string Parse(std::span<const Line> lines, std::vector<binpack::TrainingPosition>& positions) {
  for (const Line& line : lines) {
    try {
      if (const auto fault = FaultOfLine(line.text)) Fail("{}", *fault);
      positions.push_back(binpack::MakeTrainingPosition(binpack::ParseAnyFen(line.text).position));
    } catch (const Error& error) {
      return fmt::format("line {}: {}", line.number, error.what());
    }
  }
  return "";
}

[[noreturn]] void FailEmpty(const Input& input) {
  Fail("{}: expected one FEN a line, found none", input.name());
}

Answer Score(const EngineEvaluator& evaluator, std::span<const Line> lines, bool terms) {
  std::vector<binpack::TrainingPosition> positions;
  Answer answer = {"", Parse(lines, positions)};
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
  Input input(fens_name);
  Output output(output_name, options.overwrite ? IfExists::kReplace : IfExists::kFail);
  int64_t line_number = 0;
  int64_t count = 0;
  for (std::vector<Line> lines; !(lines = ReadBatch(input, line_number)).empty();) {
    std::vector<Answer> answers(DivideUp(lines.size(), kLinesPerTask));
    ParallelFor(answers.size(), [&](int64_t task) {
      const std::span<const Line> rest = std::span(lines).subspan(task * kLinesPerTask);
      answers[task] =
          Score(evaluator, rest.first(std::min(rest.size(), kLinesPerTask)), options.terms);
    });
    for (const Answer& answer : answers) {
      output.Write(answer.text);
      output.Flush();
      if (!answer.error.empty()) Fail("{}, {}", input.name(), answer.error);
    }
    count += lines.size();
  }
  if (count == 0) FailEmpty(input);
  output.Commit();
  return count;
}

std::vector<binpack::TrainingPosition> ReadFens(const std::string& name, size_t most) {
  Input input(name);
  int64_t line_number = 0;
  std::vector<binpack::TrainingPosition> positions;
  for (std::vector<Line> lines;
       positions.size() < most && !(lines = ReadBatch(input, line_number)).empty();) {
    lines.resize(std::min(lines.size(), most - positions.size()));
    if (const std::string error = Parse(lines, positions); !error.empty())
      Fail("{}, {}", input.name(), error);
  }
  if (positions.empty()) FailEmpty(input);
  return positions;
}

}  // namespace hone::nnue
