#pragma once

#include <string>

namespace hone {

// What the environment says of how this process was started.
struct Launch {
  static Launch FromEnvironment();

  // Fails, with advice, because the copies of this process cannot work together.
  [[noreturn]] void Refuse(const std::string& reason) const;

  // How many copies there are.
  int processes = 1;
  // The variable that says so.
  std::string variable;
  // Whether the launcher offers MPI a way to find the others.
  bool offers_mpi = false;
};

}  // namespace hone
