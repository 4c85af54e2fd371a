#include "base/tool.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <system_error>

#include "base/build_config.h"
#include "base/machine.h"
#include "base/threads.h"

namespace hone {
namespace {

constexpr int kUsageStatus = 1;
constexpr int kErrorStatus = 255;
constexpr int kSignalStatus = 128;
constexpr rlim_t kAmpleOpenFiles = 1 << 16;

// Leaves the tool's body when the command line asked only for help.
struct EarlyExit {
  int status;
};

// The help in the form from which packaging/ makes man pages and completion.
void PrintHelpTable(std::string_view usage, const OptionSet& options) {
  fmt::print("{}\n", Trim(usage));
  for (const OptionSet::Option& option : options.all()) {
    fmt::print("{}\t{}\t{}\t{}\t{}\n", option.section, option.name,
               option.is_flag ? "switch" : "value", option.default_text, option.help);
  }
}

void PrepareProcess() {
  // A closed pipe or a file size limit then shows up as a failed write, which names the file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Otherwise the first file to be opened would take the place of a closed stream, and get the log.
  // Data still cannot be read or written there.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", stream == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
  }
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kAmpleOpenFiles));
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void FlushReports() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    FailSystem("cannot write standard output");
  }
}

// The errors of libraries do not say what they mean for the user.
std::string Explain(const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system != nullptr && std::ferror(stdout) != 0) {
    return "cannot write standard output: " + system->code().message();
  }
  std::string text = error.what();
  const bool lacks_thread = system != nullptr
                                ? system->code() == std::errc::resource_unavailable_try_again
                                : text.starts_with("pthread_create");
  if (!lacks_thread) return text;
  return "out of memory or of threads; lower --num-threads: " + text;
}

// The options of this tool that save memory. Those for a device's also save the host's.
std::vector<std::string> device_remedies;
std::vector<std::string> host_remedies;

void NoteRemedies(const OptionSet& options) {
  const auto add = [&](std::initializer_list<const char*> names, std::vector<std::string>& to) {
    for (const char* name : names) {
      if (options.Find(name) != nullptr) to.push_back(std::string("--") + name);
    }
  };
  add({"batch-size", "minibatch-size", "score-memory", "tower-cache"}, device_remedies);
  host_remedies = device_remedies;
  add({"memory", "shuffle-size", "buffer-size"}, host_remedies);
}

std::string WithRemedies(const std::string& error) {
  const bool on_gpu = error.starts_with("out of GPU memory:");
  const std::vector<std::string>& remedies = on_gpu ? device_remedies : host_remedies;
  if (remedies.empty() || !(on_gpu || error.starts_with("out of memory:"))) return error;
  return fmt::format("{}. Lower {}{}", error, Join(remedies, " or "),
                     device_remedies.empty() ? "" : ", or use a smaller model");
}

// mpirun and srun give every rank the same command line.
bool IsLaterRank() {
  const char* rank = std::getenv("PMIX_RANK");
  return rank != nullptr && std::string_view(rank) != "0";
}

// Logs the exception that is being handled, and returns the exit status for it.
int ReportException() {
  try {
    throw;
  } catch (const EarlyExit& exit) {
    return exit.status;
  } catch (const Stopped& stop) {
    WriteLogLine("LOG", stop.where(), stop.what());
    return kSignalStatus + stop.signal();
  } catch (const UsageError& error) {
    WriteLogLine("ERROR", error.where(), std::string(error.what()) + " (see --help)");
    return kUsageStatus;
  } catch (const Error& error) {
    WriteLogLine("ERROR", error.where(), WithRemedies(error.what()));
  } catch (const std::bad_alloc&) {
    WriteLogLine("ERROR", {},
                 WithRemedies(fmt::format("out of memory: this process may have {} MiB",
                                          MemoryLimit() >> 20)));
  } catch (const std::exception& error) {
    WriteLogLine("ERROR", {}, Explain(error));
  }
  return kErrorStatus;
}

// oneTBB's threads start each other, and nothing catches their failure to.
[[noreturn]] void Terminate() {
  if (std::current_exception() == nullptr) std::abort();
  std::_Exit(ReportException());
}

}  // namespace

std::vector<std::string> Tool::PeekArguments() const {
  return ArgumentsOf({words_.begin() + 1, words_.end()});
}

const CommandLine& Tool::command_line() {
  if (!command_line_) command_line_.emplace(std::vector(words_.begin() + 1, words_.end()));
  return *command_line_;
}

void Tool::PeekOptions() { command_line().ApplyKnownTo(options_); }

std::vector<std::string> Tool::Parse(size_t fewest, size_t most) {
  threads_ = AvailableCores();
  options_.Section("Common options");
  options_.Add("seed", &seed_, "Seed of all random numbers");
  options_.Add("num-threads", &threads_, 1, 1024, "Most threads to use; by default one a core");
  options_.Add("verbose", &verbosity_,
               "Higher values log more; -1 logs only results and trouble, and -2 no warnings");
  options_.Add("print-args", &print_args_, "Log the command line");
  options_.Add("version", &version_, "Print the version, and whether the build has CUDA");
  options_.Add("help", &help_, "Print this text");

  command_line().ApplyTo(options_);
  std::vector<std::string> arguments = PeekArguments();
  if (version_) {
    Report("hone", kVersion);
    Report("cuda", kBuiltWithCuda ? "true" : "false");
    FlushReports();
    throw EarlyExit{0};
  }
  if (help_ && std::getenv("HONE_HELP_TABLE") != nullptr) {
    PrintHelpTable(usage_, options_);
    throw EarlyExit{0};
  }
  if (help_ || (words_.size() == 1 && fewest > 0)) {
    fmt::print(stderr, "{}\n{}\n--config=FILE reads options from FILE, one a line.\n", Trim(usage_),
               DescribeOptions(options_));
    throw EarlyExit{help_ ? 0 : kUsageStatus};
  }
  if (arguments.size() < fewest || arguments.size() > most) {
    fmt::print(stderr, "{}\n\n", Trim(usage_));
    const bool too_few = arguments.size() < fewest;
    FailUsage("expected at {} {} arguments, found {}", too_few ? "least" : "most",
              too_few ? fewest : most, arguments.size());
  }
  SetVerbosity(verbosity_);
  SetThreadCount(threads_);
  NoteRemedies(options_);
  if (print_args_ && !IsLaterRank()) {
    std::vector<std::string> quoted;
    quoted.reserve(words_.size());
    for (const std::string& word : words_) quoted.push_back(ShellQuote(word));
    fmt::print(stderr, "{}\n", Join(quoted, " "));
  }
  return arguments;
}

int RunTool(int argc, char** argv, std::string_view usage, FunctionRef<void(Tool&)> body) {
  SetProgramName(argv[0]);
  PrepareProcess();
  std::set_terminate(Terminate);
  try {
    Tool tool({argv, argv + argc}, usage);
    body(tool);
    FlushReports();
    return 0;
  } catch (...) {
    return ReportException();
  }
}

}  // namespace hone
