#include "base/log.h"

#include <cstdio>
#include <mutex>

namespace hone {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::string program_name = "hone";
int verbosity = 0;
std::mutex stderr_mutex;
bool status_line_shown = false;

void WriteToStderr(std::string text, bool is_status) {
  const std::lock_guard lock(stderr_mutex);
  if (status_line_shown) text.insert(0, kClearLine);
  status_line_shown = is_status;
  std::fwrite(text.data(), 1, text.size(), stderr);
}

std::string_view AfterLast(std::string_view text, std::string_view separators) {
  return text.substr(text.find_last_of(separators) + 1);
}

std::string_view BareFunctionName(std::string_view signature) {
  return AfterLast(signature.substr(0, signature.find('(')), " :");
}

}  // namespace

void SetProgramName(std::string_view name) { program_name = AfterLast(name, "/"); }
void SetVerbosity(int level) { verbosity = level; }
int Verbosity() { return verbosity; }

void WriteLogLine(std::string_view level, const std::source_location& where,
                  std::string_view text) {
  if (verbosity < -1 && level == "WARNING") return;
  const std::string place = where.line() == 0
                                ? "main()"
                                : fmt::format("{}():{}:{}", BareFunctionName(where.function_name()),
                                              AfterLast(where.file_name(), "/"), where.line());
  WriteToStderr(fmt::format("{} ({}[{}]:{}) {}\n", level, program_name, kVersion, place, text),
                false);
}

void ShowStatusLine(std::string_view text) { WriteToStderr(std::string(text), !text.empty()); }

void LogForScripts(std::string_view key, double value, std::source_location where) {
  WriteLogLine("LOG", where,
               fmt::format("[this line is to be parsed by a script:] {}={:g}", key, value));
}

}  // namespace hone
