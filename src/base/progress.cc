#include "base/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"

namespace hone {
namespace {

constexpr double kRedrawSeconds = 0.2;
constexpr double kLogSeconds = 30;
constexpr int kBarWidth = 16;

}  // namespace

Progress::Progress(std::string_view unit, double total, double start)
    : unit_(unit), total_(total), start_(start), on_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (on_terminal_) ShowStatusLine("");
}

void Progress::Update(double done, std::string_view note) {
  if (since_shown_.Seconds() < (on_terminal_ ? kRedrawSeconds : kLogSeconds)) return;
  since_shown_.Restart();
  const double rate = (done - start_) / since_start_.Seconds();
  const double share = total_ > 0 ? std::clamp(done / total_, 0.0, 1.0) : 0;
  std::string text = fmt::format("{} {}, {}/s", FormatCount(done), unit_, FormatCount(rate));
  if (total_ > 0 && rate > 0) {
    text = fmt::format("{:.0f}%, {}, {} left", std::floor(100 * share), text,
                       FormatDuration(total_ * (1 - share) / rate));
  }
  if (!note.empty()) text += fmt::format(", {}", note);
  if (!on_terminal_) return Log("{}", text);
  if (total_ > 0) {
    text = fmt::format("[{:<{}}] {}", std::string(kBarWidth * share, '#'), kBarWidth, text);
  }
  // Line wrap is turned off around the text, or a narrow window would scroll.
  ShowStatusLine("\x1b[?7l" + text + "\x1b[?7h");
}

std::string FormatCount(double count) {
  std::string_view suffix;
  for (const std::string_view larger : {"k", "M", "G", "T"}) {
    if (count < 999.5) break;
    count /= 1000;
    suffix = larger;
  }
  return fmt::format("{:.3g}{}", count, suffix);
}

std::string FormatDuration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace hone
