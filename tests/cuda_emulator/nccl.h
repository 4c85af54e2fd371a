#pragma once

// NCCL's collectives between processes of one machine, through shared memory. It checks that all
// ranks make the same call, that buffers lie on the device and overlap only as NCCL allows, and
// that no two ranks have one GPU unless their NCCL_HOSTID differs.

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

#define NCCL_MAJOR 2

enum ncclResult_t { ncclSuccess, ncclSystemError, ncclInvalidArgument, ncclInvalidUsage };
enum ncclDataType_t { ncclFloat64, ncclFloat32, ncclBfloat16 };
enum ncclRedOp_t { ncclSum };

struct ncclUniqueId {
  char internal[128];
};
struct ncclComm;
using ncclComm_t = ncclComm*;

const char* ncclGetErrorString(ncclResult_t result);
const char* ncclGetLastError(ncclComm_t comm);
ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank);
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error);
ncclResult_t ncclCommDestroy(ncclComm_t comm);
ncclResult_t ncclCommAbort(ncclComm_t comm);

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, int root, ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream);

// NOLINTEND(readability-identifier-naming)
