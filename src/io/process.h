#pragma once

#include <sys/types.h>

#include <string>

#include "io/file.h"

namespace hone {

// A shell command of the user's, joined to this process by pipes. It runs under bash with
// pipefail, so a failure in any stage of a pipeline is a failure of the whole.
class Process {
 public:
  struct Pipes {
    bool to_stdin = false;
    bool from_stdout = false;
    // Keeps Ctrl-C from reaching the command. It and its children end with this object, or with
    // this process, even if that is killed.
    bool own_group = false;
  };

  Process(const std::string& command, Pipes pipes);
  // Kills a command that has not been waited for.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  File& to_stdin() { return to_stdin_; }
  File& from_stdout() { return from_stdout_; }

  // Closes the pipes, waits, and returns the status as a shell would.
  int Wait();
  // The same, but kills a command that is still running after `seconds`.
  int WaitOrKill(double seconds);

 private:
  // A process group whose leader is a shell that kills the group when our end of a pipe closes.
  struct Group {
    ~Group();
    pid_t leader = -1;
    File lifeline;
  };

  pid_t pid_ = -1;
  Group group_;
  File to_stdin_;
  File from_stdout_;
};

}  // namespace hone
