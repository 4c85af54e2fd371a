#include "support/ranks.h"

namespace hone::testing {

// Other tests share the cores, so ranks that wait must give way.
std::string Mpirun(int ranks) {
  return "timeout --kill-after=5 120 mpirun --allow-run-as-root --oversubscribe --bind-to none "
         "--mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,vader "
         "--mca oob_tcp_if_include lo -n " +
         std::to_string(ranks) + " ";
}

}  // namespace hone::testing
