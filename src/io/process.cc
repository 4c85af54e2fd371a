#include "io/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"

namespace hone {
namespace {

struct Pipe {
  File read_end;
  File write_end;
};

Pipe OpenPipe(const std::string& command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) FailSystem("cannot open a pipe for '{}'", command);
  return {File(ends[0], command + " |"), File(ends[1], "| " + command)};
}

// `input` and `output` replace the standard streams if they are open. Group 0 is a new one.
pid_t Spawn(const std::string& command, const File& input, const File& output,
            std::optional<pid_t> group) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input.is_open()) posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  if (output.is_open()) {
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  }
  sigset_t ignored_by_tools;
  sigemptyset(&ignored_by_tools);
  sigaddset(&ignored_by_tools, SIGPIPE);
  sigaddset(&ignored_by_tools, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_by_tools);
  posix_spawnattr_setpgroup(&attributes, group.value_or(0));
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | (group ? POSIX_SPAWN_SETPGROUP : 0));

  const std::array<const char*, 6> words = {"bash", "-o", "pipefail", "-c", command.c_str()};
  pid_t pid = -1;
  const int failure = posix_spawnp(&pid, words[0], &actions, &attributes,
                                   const_cast<char* const*>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) Fail("cannot run '{}': {}", command, std::strerror(failure));
  return pid;
}

int Reap(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool HasEnded(pid_t pid) {
  siginfo_t child = {};
  return waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0;
}

}  // namespace

Process::Group::~Group() {
  if (leader < 0) return;
  kill(-leader, SIGKILL);
  Reap(leader);
}

Process::Process(const std::string& command, Pipes pipes) {
  std::optional<pid_t> group;
  if (pipes.own_group) {
    Pipe lifeline = OpenPipe(command);
    // A group that holds a stopped process is sent SIGHUP when its parent dies.
    group = group_.leader = Spawn("trap '' HUP; read -r; kill -KILL 0", lifeline.read_end, {}, 0);
    group_.lifeline = std::move(lifeline.write_end);
  }
  Pipe input = pipes.to_stdin ? OpenPipe(command) : Pipe();
  Pipe output = pipes.from_stdout ? OpenPipe(command) : Pipe();
  pid_ = Spawn(command, input.read_end, output.write_end, group);
  to_stdin_ = std::move(input.write_end);
  from_stdout_ = std::move(output.read_end);
}

Process::~Process() {
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  Wait();
}

int Process::Wait() {
  to_stdin_ = File();
  from_stdout_ = File();
  return Reap(std::exchange(pid_, -1));
}

int Process::WaitOrKill(double seconds) {
  constexpr int kPollMicroseconds = 1000;
  to_stdin_ = File();
  for (const Stopwatch waited; !HasEnded(pid_) && waited.Seconds() < seconds;) {
    usleep(kPollMicroseconds);
  }
  if (!HasEnded(pid_)) kill(pid_, SIGKILL);
  return Wait();
}

}  // namespace hone
