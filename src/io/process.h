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
    // Keeps Ctrl-C from reaching the command, and lets the destructor end its children too.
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

 private:
  pid_t pid_ = -1;
  bool own_group_;
  File to_stdin_;
  File from_stdout_;
};

}  // namespace hone
