#include <nccl.h>

#include <exception>
#include <map>

#include "base/shared_library.h"
#include "cluster/cuda/nccl_exchange.h"
#include "compute/cuda/runtime.cuh"

namespace hone::cuda {
namespace {

const SharedLibrary& Nccl() {
  static const SharedLibrary library("libnccl.so." + std::to_string(NCCL_MAJOR));
  return library;
}

HONE_IMPORT(Nccl, ncclAllGather);
HONE_IMPORT(Nccl, ncclAllReduce);
HONE_IMPORT(Nccl, ncclBroadcast);
HONE_IMPORT(Nccl, ncclCommAbort);
HONE_IMPORT(Nccl, ncclCommDestroy);
HONE_IMPORT(Nccl, ncclCommGetAsyncError);
HONE_IMPORT(Nccl, ncclCommInitRank);
HONE_IMPORT(Nccl, ncclGetErrorString);
HONE_IMPORT(Nccl, ncclGetLastError);
HONE_IMPORT(Nccl, ncclGetUniqueId);
HONE_IMPORT(Nccl, ncclReduce);
HONE_IMPORT(Nccl, ncclReduceScatter);

void CheckNccl(ncclResult_t status, std::source_location where = std::source_location::current()) {
  if (status == ncclSuccess) return;
  const std::string detail = ncclGetLastError(nullptr);
  // The wording depends on NCCL's version.
  if (detail.find("Duplicate GPU") != std::string::npos ||
      detail.find("using the same GPU") != std::string::npos) {
    throw Error(
        "each rank needs a GPU of its own; start no more ranks on a machine than it has "
        "GPUs, or pass --use-gpu=no (NCCL: " +
            detail + ")",
        where);
  }
  throw Error(
      std::string("NCCL: ") + ncclGetErrorString(status) + (detail.empty() ? "" : ": ") + detail,
      where);
}

// After an error the other ranks may never make the calls that queued work waits for.
struct Leave {
  void operator()(ncclComm_t ranks) const {
    (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(ranks);
  }
};
using Communicator = std::unique_ptr<ncclComm, Leave>;

Communicator Connect(Ranks& ranks) {
  ncclUniqueId id = {};
  if (ranks.leads()) CheckNccl(ncclGetUniqueId(&id));
  ranks.Broadcast(std::as_writable_bytes(std::span(&id, 1)));
  ncclComm_t communicator = nullptr;
  CheckNccl(ncclCommInitRank(&communicator, ranks.size(), id, ranks.rank()));
  return Communicator(communicator);
}

// Its kernels get the next free multiprocessors, rather than queue behind the backward pass.
Stream NewUrgentStream() {
  int lowest = 0;
  int highest = 0;
  Check(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest));
  return Stream(stream);
}

ncclDataType_t TypeOf(const DeviceArray& array) {
  if (array.type == DeviceArray::Type::kDouble) return ncclFloat64;
  return array.type == DeviceArray::Type::kFloat ? ncclFloat32 : ncclBfloat16;
}

class NcclExchange final : public Exchange {
 public:
  NcclExchange(Ranks& ranks, Device& gpu)
      : Exchange(ranks), computing_(StreamOf(gpu)), communicator_(Connect(ranks)) {}

  bool overlaps() const override { return true; }

  // A plain record would only order the nodes of the graph. An external one is a node itself, which
  // each launch records anew; outside a capture CUDA refuses that flag.
  void Mark(int mark) override {
    Event& event = marks_[mark];
    if (!event) event = NewEvent();
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    Check(cudaStreamIsCapturing(computing_, &capture));
    Check(cudaEventRecordWithFlags(
        event.get(), computing_,
        capture == cudaStreamCaptureStatusNone ? cudaEventRecordDefault : cudaEventRecordExternal));
  }

  void SumAfter(int mark, const DeviceArray& array) override {
    Check(cudaStreamWaitEvent(stream_.get(), marks_.at(mark).get(), 0));
    QueueSum(array);
  }

  void Sum(const DeviceArray& array) override {
    Order(computing_, stream_.get());
    QueueSum(array);
  }

  void SumToOwners(const DeviceArray& array) override {
    Order(computing_, stream_.get());
    const Parts parts = PartsOf(array);
    if (parts.each > 0) {
      CheckOrAbort(ncclReduceScatter(array.data, parts.own, parts.each, TypeOf(array), ncclSum,
                                     communicator_.get(), stream_.get()));
    }
    if (parts.left_over > 0) {
      CheckOrAbort(ncclReduce(parts.rest, parts.rest, parts.left_over, TypeOf(array), ncclSum,
                              last_rank(), communicator_.get(), stream_.get()));
    }
  }

  void CopyFromOwners(const DeviceArray& array) override {
    Order(computing_, stream_.get());
    const Parts parts = PartsOf(array);
    if (parts.each > 0) {
      CheckOrAbort(ncclAllGather(parts.own, array.data, parts.each, TypeOf(array),
                                 communicator_.get(), stream_.get()));
    }
    if (parts.left_over > 0) {
      CheckOrAbort(ncclBroadcast(parts.rest, parts.rest, parts.left_over, TypeOf(array),
                                 last_rank(), communicator_.get(), stream_.get()));
    }
  }

  void Join() override {
    ncclResult_t network = ncclSuccess;
    CheckOrAbort(ncclCommGetAsyncError(communicator_.get(), &network));
    CheckOrAbort(network);
    Order(stream_.get(), computing_);
  }

 private:
  // NCCL scatters and gathers only equal parts, so the last rank's excess travels by itself.
  struct Parts {
    void* own;
    int64_t each;
    void* rest;
    int64_t left_over;
  };

  Parts PartsOf(const DeviceArray& array) const {
    const int64_t each = OwnedBy(0, array.size).count;
    const int64_t equal = each * ranks().size();
    return {array.At(each * ranks().rank()), each, array.At(equal), array.size - equal};
  }

  // Destructors that free device memory would wait for a kernel that is stuck on the network.
  void CheckOrAbort(ncclResult_t status,
                    std::source_location where = std::source_location::current()) {
    try {
      CheckNccl(status, where);
    } catch (const Error&) {
      ncclCommAbort(communicator_.release());
      throw;
    }
  }

  int last_rank() const { return ranks().size() - 1; }

  // A wait keeps what the event held at the time of the call, so one event serves every time.
  void Order(cudaStream_t earlier, cudaStream_t later) {
    Check(cudaEventRecord(reached_.get(), earlier));
    Check(cudaStreamWaitEvent(later, reached_.get(), 0));
  }

  void QueueSum(const DeviceArray& array) {
    if (array.size == 0) return;
    CheckOrAbort(ncclAllReduce(array.data, array.data, array.size, TypeOf(array), ncclSum,
                               communicator_.get(), stream_.get()));
  }

  cudaStream_t computing_;
  Stream stream_ = NewUrgentStream();
  Event reached_ = NewEvent();
  std::map<int, Event> marks_;
  Communicator communicator_;
};

}  // namespace

std::unique_ptr<Exchange> NewNcclExchange(Ranks& ranks, Device& gpu) {
  return std::make_unique<NcclExchange>(ranks, gpu);
}

}  // namespace hone::cuda
