// A chess engine in a process of its own.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/stopwatch.h"
#include "chess/game.h"
#include "chess/uci_protocol.h"
#include "io/process.h"

namespace hone::chess {

struct EngineOptions {
  void Register(OptionSet& options);
  void RequireCommand() const;

  std::string command;
  std::vector<std::string> settings;  // NAME=VALUE.
  double timeout_seconds = 60;
};

struct SearchResult {
  Move move;
  std::optional<UciScore> score;  // Engines may give none for a forced move.
};

// Every method throws if the engine ends, hangs or breaks the rules, and the object is then only
// good for destroying. No process outlives it. SIGPIPE must be ignored, as it is in every tool.
class UciEngine {
 public:
  // `check_stop` is called many times a second during any wait, and ends it by throwing.
  explicit UciEngine(const EngineOptions& options, std::function<void()> check_stop = [] {});
  ~UciEngine();

  const std::string& name() const { return name_; }

  // Makes the engine forget earlier searches.
  void NewGame();
  // The game must not have ended. The move is legal.
  SearchResult Search(const Game& game, const SearchLimits& limits);

 private:
  void Handshake();
  // Sends the lines, of which the last asks for the answer.
  void Ask(std::string lines, double extra_seconds = 0);
  // Valid until the next call.
  std::string_view ReadLine();
  void ReadMore();
  void WaitUntilReady(const std::string& commands);
  [[noreturn]] void FailEngine(const std::string& what) const;
  [[noreturn]] void FailEnded();

  EngineOptions options_;
  std::function<void()> check_stop_;
  Process process_;
  std::string name_;

  std::string request_;
  Stopwatch since_counted_;
  double seconds_left_ = 0;
  bool idle_ = false;

  std::string received_;
  size_t consumed_ = 0;
  std::deque<std::string> remarks_;  // Its last lines of free text, which may explain a failure.
};

}  // namespace hone::chess
