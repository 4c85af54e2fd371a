#include "io/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"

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

}  // namespace

Process::Process(const std::string& command, Pipes pipes) : own_group_(pipes.own_group) {
  Pipe input = pipes.to_stdin ? OpenPipe(command) : Pipe();
  Pipe output = pipes.from_stdout ? OpenPipe(command) : Pipe();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (pipes.to_stdin) {
    posix_spawn_file_actions_adddup2(&actions, input.read_end.descriptor(), STDIN_FILENO);
  }
  if (pipes.from_stdout) {
    posix_spawn_file_actions_adddup2(&actions, output.write_end.descriptor(), STDOUT_FILENO);
  }
  sigset_t ignored_by_tools;
  sigemptyset(&ignored_by_tools);
  sigaddset(&ignored_by_tools, SIGPIPE);
  sigaddset(&ignored_by_tools, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_by_tools);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | (own_group_ ? POSIX_SPAWN_SETPGROUP : 0));

  const std::array<const char*, 6> words = {"bash", "-o", "pipefail", "-c", command.c_str()};
  const int failure = posix_spawnp(&pid_, words[0], &actions, &attributes,
                                   const_cast<char* const*>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) Fail("cannot run '{}': {}", command, std::strerror(failure));
  to_stdin_ = std::move(input.write_end);
  from_stdout_ = std::move(output.read_end);
}

Process::~Process() {
  if (pid_ < 0) return;
  kill(own_group_ ? -pid_ : pid_, SIGKILL);
  Wait();
}

int Process::Wait() {
  to_stdin_ = File();
  from_stdout_ = File();
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = -1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace hone
