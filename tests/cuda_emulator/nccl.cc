#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <string>

#include "cluster/bfloat16.h"

namespace {

constexpr int kMostRanks = 8;
constexpr size_t kLargestMessage = size_t{1} << 30;

enum class Collective { kAllReduce, kReduce, kReduceScatter, kBroadcast, kAllGather };

struct Call {
  Collective collective;
  size_t count;
  ncclDataType_t type;
  int root = 0;

  bool operator==(const Call&) const = default;
  size_t bytes() const { return count * (type == ncclFloat64 ? 8 : type == ncclFloat32 ? 4 : 2); }
};

// All ranks map it. Only the pages that are touched exist.
struct Board {
  struct Post {
    size_t gpu;
    Call call;
    alignas(double) char data[kLargestMessage];
  };
  std::atomic<int64_t> arrivals;
  Post posts[kMostRanks];
};

const char* last_error = "";

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
struct ncclComm {
  void Meet() {
    ++board->arrivals;
    for (++meetings; board->arrivals < meetings * ranks;) usleep(100);
  }

  Board* board;
  int ranks;
  int rank;
  int64_t meetings = 0;
  cudaStream_t stream = nullptr;
};

namespace {

using hone::Bfloat16;

Bfloat16 operator+(Bfloat16 a, Bfloat16 b) { return Bfloat16::Of(a.value() + b.value()); }

template <class T>
void SumAs(const ncclComm& comm, size_t first, size_t count, void* to) {
  const auto of = [&](int rank) { return reinterpret_cast<T*>(comm.board->posts[rank].data); };
  for (size_t i = 0; i < count; ++i) {
    T sum = of(0)[first + i];
    for (int rank = 1; rank < comm.ranks; ++rank) sum = sum + of(rank)[first + i];
    static_cast<T*>(to)[i] = sum;
  }
}

void Receive(const ncclComm& comm, const Call& call, char* to) {
  const size_t bytes = call.bytes();
  if (call.collective == Collective::kBroadcast) {
    std::memcpy(to, comm.board->posts[call.root].data, bytes);
  } else if (call.collective == Collective::kAllGather) {
    for (int rank = 0; rank < comm.ranks; ++rank) {
      std::memcpy(to + rank * bytes, comm.board->posts[rank].data, bytes);
    }
  } else if (call.collective != Collective::kReduce || comm.rank == call.root) {
    constexpr std::array kSums = {SumAs<double>, SumAs<float>, SumAs<Bfloat16>};
    const int part = call.collective == Collective::kReduceScatter ? comm.rank : 0;
    kSums.at(call.type)(comm, part * call.count, call.count, to);
  }
}

void Run(ncclComm& comm, const Call& call, const char* from, size_t sent, char* to) {
  comm.board->posts[comm.rank].call = call;
  std::memcpy(comm.board->posts[comm.rank].data, from, sent);
  comm.Meet();
  if (call != comm.board->posts[0].call) {
    std::fputs("the ranks make different calls of NCCL\n", stderr);
    std::abort();
  }
  Receive(comm, call, to);
  comm.Meet();
}

ncclResult_t Refuse(ncclResult_t result, const char* why) {
  last_error = why;
  return result;
}

ncclResult_t Queue(const Call& call, const void* send, void* receive, ncclComm_t comm,
                   cudaStream_t stream) {
  const auto* from = static_cast<const char*>(send);
  auto* to = static_cast<char*>(receive);
  const bool scatters = call.collective == Collective::kReduceScatter;
  const bool gathers = call.collective == Collective::kAllGather;
  const size_t sent = call.bytes() * (scatters ? comm->ranks : 1);
  const size_t received = call.bytes() * (gathers ? comm->ranks : 1);
  if (sent > kLargestMessage || !cuda_emulator::IsDeviceMemory(from + sent - 1) ||
      !cuda_emulator::IsDeviceMemory(to + received - 1)) {
    return Refuse(ncclInvalidArgument, "a buffer is not on the device");
  }
  const size_t own = comm->rank * call.bytes();
  const bool in_place = from + (scatters ? own : 0) == to + (gathers ? own : 0);
  if (!in_place && from < to + received && to < from + sent) {
    return Refuse(ncclInvalidArgument, "the buffers overlap");
  }
  comm->stream = stream;
  if (cuda_emulator::Defer(stream, [=] { Run(*comm, call, from, sent, to); }) != cudaSuccess) {
    return Refuse(ncclInvalidUsage,
                  "it is captured, or waits for nothing since the last one ended");
  }
  return ncclSuccess;
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  constexpr std::array kTexts = {"no error", "system error", "invalid argument", "invalid usage"};
  return kTexts.at(result);
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error; }

// The id is the path by which other processes open a file in this one's memory.
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const int file = memfd_create("nccl", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, sizeof(Board)) != 0) return ncclSystemError;
  std::snprintf(id->internal, sizeof(id->internal), "/proc/%d/fd/%d", getpid(), file);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (ranks > kMostRanks) return ncclInvalidArgument;
  const int file = open(id.internal, O_RDWR | O_CLOEXEC);
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return ncclSystemError;
  close(file);
  *comm = new ncclComm{.board = static_cast<Board*>(memory), .ranks = ranks, .rank = rank};

  Board::Post* posts = (*comm)->board->posts;
  // NCCL reads it once.
  static const char* const host = std::getenv("NCCL_HOSTID");
  posts[rank].gpu = std::hash<std::string>()(host != nullptr ? host : "") + cuda_emulator::gpu;
  (*comm)->Meet();
  for (int other = 0; other < ranks; ++other) {
    if (other != rank && posts[other].gpu == posts[rank].gpu) {
      ncclCommAbort(*comm);
      // The wordings of NCCL 2.28 and 2.31.
      return Refuse(ncclInvalidUsage, rank == 0
                                          ? "Duplicate GPU detected"
                                          : "Multiple Ranks are using the same GPU/Partition");
    }
  }
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* error) {
  *error = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->stream != nullptr) cudaStreamSynchronize(comm->stream);
  return ncclCommAbort(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  munmap(comm->board, sizeof(Board));
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t /*operation*/, ncclComm_t comm, cudaStream_t stream) {
  return Queue({Collective::kAllReduce, count, type}, from, to, comm, stream);
}

ncclResult_t ncclReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                        ncclRedOp_t /*operation*/, int root, ncclComm_t comm, cudaStream_t stream) {
  return Queue({Collective::kReduce, count, type, root}, from, to, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type,
                               ncclRedOp_t /*operation*/, ncclComm_t comm, cudaStream_t stream) {
  return Queue({Collective::kReduceScatter, count, type}, from, to, comm, stream);
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return Queue({Collective::kBroadcast, count, type, root}, from, to, comm, stream);
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return Queue({Collective::kAllGather, count, type}, from, to, comm, stream);
}
