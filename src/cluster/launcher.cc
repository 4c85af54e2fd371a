#include "cluster/launcher.h"

#include <cstdlib>

#include "base/build_config.h"
#include "base/error.h"
#include "base/values.h"

namespace hone {

// mpirun comes first, since under Slurm it starts its own daemons with srun. SLURM_NTASKS is no
// sign: a batch script, of which there is one copy, has it too.
Launch Launch::FromEnvironment() {
  Launch launch;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* text = std::getenv(name);
    if (text == nullptr) continue;
    ParseValue(text, launch.processes);
    launch.variable = name;
    break;
  }
  launch.offers_mpi = std::getenv("PMIX_RANK") != nullptr;
  return launch;
}

void Launch::Refuse(const std::string& reason) const {
  Fail(
      "this is one of {} processes ({}), but {}, so each would train alone and overwrite the "
      "others. {}, or start only one",
      processes, variable, reason,
      kBuiltWithMpi ? "Start them with Open MPI's mpirun or with srun --mpi=pmix"
                    : "Build again with Open MPI installed");
}

}  // namespace hone
