#include "train/metric_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/function_ref.h"
#include "io/input.h"
#include "io/output.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";

double Now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string LinesPath(const std::string& log_dir) {
  return fs::absolute(log_dir) / "scalars.jsonl";
}

void Append(const std::string& path, const std::string& bytes) {
  File file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666), path);
  if (!file.is_open()) FailSystem("cannot write {}", path);
  const std::optional<uint64_t> size = file.Size();
  try {
    file.Write(bytes.data(), bytes.size());
  } catch (const Error&) {
    // Half a record would spoil the next one too.
    if (size) std::ignore = ftruncate(file.descriptor(), *size);
    throw;
  }
  file.Close();
}

// Passes over what a killed writer left half written.
void ReadLines(const std::string& path, FunctionRef<void(const std::string&, const Json&)> use) {
  if (!fs::exists(path)) return;
  // Another process may be adding lines.
  const File file = File::OpenForReading(path);
  std::string text(file.Size().value_or(0), '\0');
  file.ReadAt(0, text.data(), text.size());
  Input input(path, std::move(text));
  for (std::string line; input.ReadLine(line);) {
    const Json entry = Json::parse(line, nullptr, false);
    if (entry.is_object() && entry.value("step", Json()).is_number_integer()) use(line, entry);
  }
}

std::string ScalarEvents(const Json& entry) {
  std::string records;
  for (const auto& [tag, value] : entry.at("scalars").items()) {
    records += ScalarEvent(entry.at("time"), entry.at("step"), {tag, value});
  }
  return records;
}

std::string LastEventFile(const std::string& folder) {
  std::string last;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kEventsPrefix)) last = std::max(last, name);
  }
  return last;
}

}  // namespace

MetricLog::MetricLog(const std::string& log_dir, std::string run)
    : run_(std::move(run)), folder_(fs::path(log_dir) / run_), lines_path_(LinesPath(log_dir)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) Fail("cannot create the log folder {}: {}", folder_, error.message());
}

// TensorBoard reads files in the order of their names and may never look back. So whoever finds a
// later file than its own starts one that is later still, whatever its clock says.
void MetricLog::AppendEvents(const std::string& records) {
  const std::string last = LastEventFile(folder_);
  if (!last.empty() && fs::path(events_path_).filename() == last) {
    return Append(events_path_, records);
  }
  const int64_t last_time =
      last.empty() ? 0 : std::strtoll(last.c_str() + kEventsPrefix.size(), nullptr, 10);
  const int64_t time = std::max(static_cast<int64_t>(Now()), last_time + 1);
  events_path_ = fmt::format("{}/{}{:010}.hone.{}", folder_, kEventsPrefix, time, getpid());
  Append(events_path_, VersionEvent(Now()) + records);
}

int64_t MetricLog::RestartAt(int64_t step) {
  std::string records = StartEvent(Now(), step);
  int64_t withdrawn = 0;
  Output kept(lines_path_, IfExists::kReplace);
  ReadLines(lines_path_, [&](const std::string& line, const Json& entry) {
    if (entry.value("run", "") == run_ && entry.at("step") >= step) {
      if (!entry.contains("outside")) {
        ++withdrawn;
        return;
      }
      records += ScalarEvents(entry);
    }
    kept.Write(line + "\n");
  });
  AppendEvents(records);
  kept.Commit();
  return withdrawn;
}

void MetricLog::Write(int64_t step, const std::vector<Scalar>& scalars, Source source) {
  Json entry = {{"run", run_}, {"step", step}, {"time", Now()}};
  if (source == Source::kOutside) entry["outside"] = true;
  for (const Scalar& scalar : scalars) entry["scalars"][scalar.tag] = scalar.value;
  AppendEvents(ScalarEvents(entry));
  Append(lines_path_, entry.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void MetricLog::Write(int64_t step, const std::string& tag, const Histogram& histogram) {
  AppendEvents(HistogramEvent(Now(), step, tag, histogram));
}

std::optional<int64_t> LastLoggedStep(const std::string& log_dir) {
  std::optional<int64_t> last;
  ReadLines(LinesPath(log_dir), [&](const std::string& /*line*/, const Json& entry) {
    const int64_t step = entry.at("step");
    last = std::max(last.value_or(step), step);
  });
  return last;
}

}  // namespace hone
