#pragma once

#include <string_view>

#include "base/format.h"

namespace hone {

inline constexpr std::string_view kVersion = "0.1";

void SetProgramName(std::string_view name);
void SetVerbosity(int level);
int Verbosity();

// Writes one line to standard error, in Kaldi's format.
void WriteLogLine(std::string_view level, const std::source_location& where, std::string_view text);

// Shows a line that the next status or log line replaces. For terminals only.
void ShowStatusLine(std::string_view text);

template <class... Args>
void Log(Message<Args...> message, const Args&... args) {
  if (Verbosity() >= 0) WriteLogLine("LOG", message.where, message.Format(args...));
}

template <class... Args>
void Warn(Message<Args...> message, const Args&... args) {
  WriteLogLine("WARNING", message.where, message.Format(args...));
}

template <class... Args>
void LogVerbose(int level, Message<Args...> message, const Args&... args) {
  if (Verbosity() < level) return;
  WriteLogLine(fmt::format("VLOG[{}]", level), message.where, message.Format(args...));
}

// A figure that recipes pick out of the log.
void LogForScripts(std::string_view key, double value,
                   std::source_location where = std::source_location::current());

// Prints a `key value` line on standard output.
template <class Value>
void Report(std::string_view key, const Value& value) {
  fmt::print("{} {}\n", key, value);
}

}  // namespace hone
