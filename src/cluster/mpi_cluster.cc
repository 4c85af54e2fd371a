#include "cluster/mpi_cluster.h"

#include <sched.h>

#include <cstdlib>
#include <numeric>

#include "base/build_config.h"
#include "base/error.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/threads.h"
#include "cluster/cuda/nccl_exchange.h"
#include "cluster/heartbeat.h"
#include "cluster/mpi_api.h"
#include "cluster/poll.h"

namespace hone::mpi {
namespace {

constexpr int kErrorStatus = 255;
// These follow those of Cluster::Channel.
constexpr int kDealTag = 100;
constexpr int kUnusedTag = 101;

// Operations that have been started.
class Requests {
 public:
  MPI_Request* Add() { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  void Send(int to, int tag, std::span<const std::byte> bytes) {
    ForEachPiece(std::ssize(bytes), [&](int64_t first, int count) {
      MPI_Isend(&bytes[first], count, MPI_BYTE, to, tag, MPI_COMM_WORLD, Add());
    });
  }
  void Receive(int from, int tag, std::span<std::byte> bytes) {
    ForEachPiece(std::ssize(bytes), [&](int64_t first, int count) {
      MPI_Irecv(&bytes[first], count, MPI_BYTE, from, tag, MPI_COMM_WORLD, Add());
    });
  }

  void Wait() {
    PollUntil([&] {
      int done = 0;
      MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
      return done != 0;
    });
  }

 private:
  std::vector<MPI_Request> requests_;
};

// The sender of a message that is waiting.
std::optional<int> Probe(int tag) {
  int found = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &status);
  return found != 0 ? std::optional(status.MPI_SOURCE) : std::nullopt;
}

int RankIn(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  return rank;
}

int SizeOf(MPI_Comm group) {
  int size = 0;
  MPI_Comm_size(group, &size);
  return size;
}

// How many ranks of a machine, this one included, may run on a core that this one may.
int RivalsForCores(MPI_Comm machine) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) != 0) CPU_ZERO(&own);
  std::vector<cpu_set_t> all(SizeOf(machine));
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, all.data(), sizeof(own), MPI_BYTE, machine);
  for (cpu_set_t& cores : all) CPU_AND(&cores, &cores, &own);
  return std::max<int>(
      1, std::ranges::count_if(all, [](const cpu_set_t& cores) { return CPU_COUNT(&cores) > 0; }));
}

class MpiCluster final : public Cluster {
 public:
  explicit MpiCluster(const JoinOptions& options)
      : Cluster(RankIn(MPI_COMM_WORLD), SizeOf(MPI_COMM_WORLD)) {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL, &machine);
    local_rank_ = RankIn(machine);
    local_size_ = SizeOf(machine);
    const int rivals = RivalsForCores(machine);
    MPI_Comm_free(&machine);
    if (options.divides_cores) SetThreadCount(std::max(1, AvailableCores() / rivals));
    heartbeat_.emplace(*this, options.timeout_seconds, [](int silent, int seconds) {
      WriteLogLine("ERROR", std::source_location::current(),
                   fmt::format("rank {} has shown no sign of life for {} seconds{}", silent,
                               seconds, StopSignal() == 0 ? " (--rank-timeout)" : ""));
      MPI_Abort(MPI_COMM_WORLD, kErrorStatus);
    });
  }

  // A rank that only exits would leave the others waiting under srun.
  void Exit(int status) {
    if (status != 0 && !agreed_to_exit_) MPI_Abort(MPI_COMM_WORLD, status);
    Requests everybody;
    MPI_Ibarrier(MPI_COMM_WORLD, everybody.Add());
    everybody.Wait();
    heartbeat_.reset();
    MPI_Finalize();
  }
  void AgreeToExit() override { agreed_to_exit_ = true; }

  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  std::unique_ptr<Exchange> NewExchange(Device& device) override {
    if (!device.is_gpu()) return NewHostExchange(*this);
    if constexpr (kBuiltWithNccl) {
      return cuda::NewNcclExchange(*this, device);
    } else {
      Fail("ranks on GPUs need NCCL, which this build lacks");
    }
  }

  void Sum(std::span<double> values) override {
    Requests sum;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                   MPI_SUM, MPI_COMM_WORLD, sum.Add());
    sum.Wait();
  }

  void Broadcast(std::span<std::byte> bytes) override {
    Requests copy;
    ForEachPiece(std::ssize(bytes), [&](int64_t first, int count) {
      MPI_Ibcast(&bytes[first], count, MPI_BYTE, 0, MPI_COMM_WORLD, copy.Add());
    });
    copy.Wait();
  }

  std::vector<std::string> Gather(std::string_view own) override {
    std::vector<double> lengths(size());
    lengths[rank()] = static_cast<double>(own.size());
    Sum(lengths);
    const std::vector<int> counts(lengths.begin(), lengths.end());
    std::vector<int> starts(size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    std::string all(starts.back() + counts.back(), '\0');
    MPI_Allgatherv(own.data(), counts[rank()], MPI_CHAR, all.data(), counts.data(), starts.data(),
                   MPI_CHAR, MPI_COMM_WORLD);
    std::vector<std::string> texts(size());
    for (int from = 0; from < size(); ++from) texts[from] = all.substr(starts[from], counts[from]);
    return texts;
  }

  void Deal(std::span<const std::span<const std::byte>> outgoing,
            std::span<const std::span<std::byte>> incoming) override {
    Requests messages;
    for (int distance = 0; distance < size(); ++distance) {
      const int other = (rank() + distance) % size();
      messages.Receive(other, kDealTag, incoming[other]);
      messages.Send(other, kDealTag, outgoing[other]);
    }
    messages.Wait();
  }

  void Send(int to, Channel channel, std::span<const std::byte> message) override {
    Requests pieces;
    pieces.Send(to, static_cast<int>(channel), message);
    pieces.Wait();
  }

  void Receive(int from, Channel channel, std::span<std::byte> message) override {
    Requests pieces;
    pieces.Receive(from, static_cast<int>(channel), message);
    pieces.Wait();
  }

  // Only a probe that finds nothing makes MPI look at the network. Without one first, a rank's
  // messages to itself would overtake all others.
  std::optional<int> NextSender(Channel channel) override {
    Probe(kUnusedTag);
    return Probe(static_cast<int>(channel));
  }

 private:
  int local_rank_ = 0;
  int local_size_ = 1;
  bool agreed_to_exit_ = false;
  std::optional<Heartbeat> heartbeat_;
};

// It is never destroyed, since it is needed while the process exits.
MpiCluster* Start(const JoinOptions& options) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (provided < MPI_THREAD_MULTIPLE)
    Fail("this MPI library was built without support for threads");
  auto* cluster = new MpiCluster(options);
  on_exit([](int status, void* self) { static_cast<MpiCluster*>(self)->Exit(status); }, cluster);
  return cluster;
}

}  // namespace

Cluster& Join(const JoinOptions& options) {
  static MpiCluster* const cluster = Start(options);
  return *cluster;
}

}  // namespace hone::mpi
