#include "chess/uci_engine.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace hone::chess {
namespace {

constexpr double kStopCheckSeconds = 0.05;
constexpr double kQuitSeconds = 1;
constexpr double kLongestSliceSeconds = 1;
constexpr size_t kLongestLine = 1 << 20;
constexpr size_t kKeptRemarks = 5;
constexpr size_t kLongestRemark = 400;
// One thread makes searches repeatable. Every new game clears the hash table, and with a large one
// that takes longer than a shallow game.
constexpr std::array<std::string_view, 2> kDefaultSettings = {"Threads=1", "Hash=4"};

std::string_view FirstWord(std::string_view line) {
  return line.substr(0, line.find_first_of(" \t"));
}

std::string_view AfterFirstWord(std::string_view line) {
  return Trim(line.substr(FirstWord(line).size()));
}

bool IsRemark(std::string_view line) {
  const std::string_view word = FirstWord(line);
  if (word == "info") return FirstWord(AfterFirstWord(line)) == "string";
  constexpr std::array<std::string_view, 6> kAnswers = {"",      "id",      "option",
                                                        "uciok", "readyok", "bestmove"};
  return std::ranges::find(kAnswers, word) == kAnswers.end();
}

}  // namespace

void EngineOptions::Register(OptionSet& options) {
  options.Add("engine", &command, "Shell command that starts a UCI engine (required)");
  options.AddRepeated("uci-option", &settings,
                      fmt::format("NAME=VALUE for the engine, such as EvalFile=my.nnue; applied "
                                  "after {} and {}",
                                  kDefaultSettings[0], kDefaultSettings[1]));
  options.Add("timeout", &timeout_seconds, 1e-3, 1e9,
              "Seconds that the engine may take over any answer, beyond --move-time");
}

void EngineOptions::RequireCommand() const {
  if (command.empty()) FailUsage("--engine=COMMAND is required, such as --engine=stockfish");
}

UciEngine::UciEngine(const EngineOptions& options, std::function<void()> check_stop)
    : options_(options),
      check_stop_(std::move(check_stop)),
      process_(options.command, {.to_stdin = true, .from_stdout = true, .own_group = true}),
      name_(options.command) {
  // An engine that has stopped reading must not hang us in a write.
  fcntl(process_.to_stdin().descriptor(), F_SETFL, O_NONBLOCK);
  Handshake();
}

UciEngine::~UciEngine() {
  if (!idle_) return;
  try {
    process_.to_stdin().Write("quit\n", 5);
    process_.WaitOrKill(kQuitSeconds);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has gone already.
  }
}

void UciEngine::Handshake() {
  UciOptionTable table;
  Ask("uci");
  for (std::string_view line; (line = ReadLine()) != "uciok";) {
    const std::string_view rest = AfterFirstWord(line);
    if (FirstWord(line) == "id" && FirstWord(rest) == "name") name_ = AfterFirstWord(rest);
    if (FirstWord(line) == "option") table.Declare(line);
  }
  std::string commands;
  for (const std::string_view setting : kDefaultSettings) {
    if (table.Accepts(setting)) commands += table.SetCommand(setting) + '\n';
  }
  for (const std::string& setting : options_.settings) commands += table.SetCommand(setting) + '\n';
  WaitUntilReady(commands);
}

void UciEngine::NewGame() { WaitUntilReady("ucinewgame\n"); }

void UciEngine::WaitUntilReady(const std::string& commands) {
  Ask(commands + "isready");
  while (ReadLine() != "readyok") {
  }
  idle_ = true;
}

SearchResult UciEngine::Search(const Game& game, const SearchLimits& limits) {
  Ask("position " + game.uci_position() + '\n' + limits.GoCommand(),
      limits.milliseconds.value_or(0) / 1000.0);
  ScoreTracker tracker;
  std::string_view line;
  while (FirstWord(line = ReadLine()) != "bestmove") tracker.Read(line);
  const std::string_view text = FirstWord(AfterFirstWord(line));
  const std::optional<Move> move = ParseUci(game.position(), Lowercase(text));
  if (!move) {
    FailEngine(fmt::format("played the illegal move {} in {}", Excerpt(text),
                           ToFen(game.position(), game.ply() / 2 + 1)));
  }
  idle_ = true;
  return {*move, tracker.score()};
}

void UciEngine::Ask(std::string lines, double extra_seconds) {
  request_ = std::move(lines) + '\n';
  LogVerbose(2, "to the engine: {}", Trim(request_));
  idle_ = false;
  seconds_left_ = options_.timeout_seconds + extra_seconds;
  since_counted_.Restart();
  try {
    process_.to_stdin().Write(request_.data(), request_.size());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Reading shows why: the engine's last words and its end, or a hang.
  }
}

std::string_view UciEngine::ReadLine() {
  size_t end = 0;
  while ((end = received_.find('\n', consumed_)) == std::string::npos) ReadMore();
  const std::string_view line =
      Trim(std::string_view(received_).substr(consumed_, end - consumed_));
  consumed_ = end + 1;
  LogVerbose(2, "from the engine: {}", line);
  const std::string_view remark = line.substr(0, kLongestRemark);
  if (IsRemark(line) && std::ranges::find(remarks_, remark) == remarks_.end()) {
    remarks_.emplace_back(remark);
    if (remarks_.size() > kKeptRemarks) remarks_.pop_front();
  }
  return line;
}

void UciEngine::ReadMore() {
  received_.erase(0, std::exchange(consumed_, 0));
  if (received_.size() > kLongestLine) FailEngine("sent a line of over a megabyte");
  const File& pipe = process_.from_stdout();
  // Time is counted in slices, so that a long suspension of this job is not taken for a hang.
  do {
    check_stop_();
    seconds_left_ -= std::min(since_counted_.Seconds(), kLongestSliceSeconds);
    since_counted_.Restart();
    if (seconds_left_ < 0) {
      FailEngine(fmt::format("did not answer {:?} within --timeout={:g} seconds", Trim(request_),
                             options_.timeout_seconds));
    }
  } while (!pipe.WaitReadable(kStopCheckSeconds));
  std::array<char, 4096> piece;
  const size_t count = pipe.ReadSome(piece.data(), piece.size());
  if (count == 0) FailEnded();
  received_.append(piece.data(), count);
}

void UciEngine::FailEnded() {
  FailEngine(fmt::format("ended with status {} instead of answering {:?}",
                         process_.WaitOrKill(kQuitSeconds), Trim(request_)));
}

void UciEngine::FailEngine(const std::string& what) const {
  std::string remarks;
  for (const std::string& remark : remarks_) remarks += fmt::format("\n  {:?}", remark);
  Fail("the engine '{}' {}{}{}", options_.command, what,
       remarks.empty() ? "" : "; its last remarks were:", remarks);
}

}  // namespace hone::chess
