#pragma once

// MPI without its obsolete C++ interface.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"
#include "base/shared_library.h"

// Open MPI's constants, such as MPI_COMM_WORLD, are addresses in its library.
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global)                           \
  [] {                                                                 \
    static void* const address = ::hone::mpi::Library().Find(#global); \
    return static_cast<type>(address);                                 \
  }()

namespace hone::mpi {

// Open MPI has kept this name since version 3.
inline const SharedLibrary& Library() {
  static const SharedLibrary library("libmpi.so.40");
  return library;
}

HONE_IMPORT(Library, MPI_Abort);
HONE_IMPORT(Library, MPI_Allgather);
HONE_IMPORT(Library, MPI_Allgatherv);
HONE_IMPORT(Library, MPI_Allreduce);
HONE_IMPORT(Library, MPI_Comm_free);
HONE_IMPORT(Library, MPI_Comm_rank);
HONE_IMPORT(Library, MPI_Comm_size);
HONE_IMPORT(Library, MPI_Comm_split_type);
HONE_IMPORT(Library, MPI_Finalize);
HONE_IMPORT(Library, MPI_Iallreduce);
HONE_IMPORT(Library, MPI_Ibarrier);
HONE_IMPORT(Library, MPI_Ibcast);
HONE_IMPORT(Library, MPI_Init_thread);
HONE_IMPORT(Library, MPI_Iprobe);
HONE_IMPORT(Library, MPI_Irecv);
HONE_IMPORT(Library, MPI_Isend);
HONE_IMPORT(Library, MPI_Op_create);
HONE_IMPORT(Library, MPI_Op_free);
HONE_IMPORT(Library, MPI_Reduce_scatter);
HONE_IMPORT(Library, MPI_Testall);

// MPI counts with an int.
inline void ForEachPiece(int64_t size, FunctionRef<void(int64_t first, int count)> action) {
  constexpr int64_t kLargest = 1 << 30;
  for (int64_t first = 0; first < size; first += kLargest) {
    action(first, static_cast<int>(std::min(kLargest, size - first)));
  }
}

}  // namespace hone::mpi
