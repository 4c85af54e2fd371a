#include "cluster/cluster.h"
#include "cluster/shared_gpus.h"
#include "compute/buffer.h"
#include "compute/device_options.h"
#include "support/devices.h"
#include "support/rerun.h"

namespace hone::testing {
namespace {

// Small whole numbers, whose sums are exact in every type.
float Term(int rank, int64_t index, int round = 0) {
  return static_cast<float>((index * (rank + 3) + rank + round) % 61 - 20);
}

template <class T>
T Encode(float value) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    return Bfloat16::Of(value);
  } else {
    return value;
  }
}

float Decode(double value) { return static_cast<float>(value); }
float Decode(Bfloat16 value) { return value.value(); }

class ExchangeTest : public DeviceTest {
 protected:
  void Connect(Cluster& cluster) {
    gpu_or_cpu_ = OpenDevice({.use_gpu = device().is_gpu() ? UseGpu::kYes : UseGpu::kNo,
                              .local_rank = cluster.local_rank(),
                              .local_ranks = cluster.local_size()});
    AllowSharedGpu(cluster);
    exchange_ = cluster.NewExchange(*gpu_or_cpu_);
  }

  int rank() const { return exchange_->ranks().rank(); }
  int ranks() const { return exchange_->ranks().size(); }

  float Total(int64_t index, int round = 0) const {
    float total = 0;
    for (int from = 0; from < ranks(); ++from) total += Term(from, index, round);
    return total;
  }

  template <class T>
  void Fill(Buffer<T>& buffer, int round = 0) {
    std::vector<T> terms(buffer.size());
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = Encode<T>(Term(rank(), i, round));
    buffer.Upload(terms);
  }

  template <class T>
  void Expect(const Buffer<T>& buffer, Share part, FunctionRef<float(int64_t)> expected) {
    exchange_->Join();
    const std::vector<T> found = buffer.Download();
    for (int64_t i = part.first; i < part.end(); ++i) {
      ASSERT_EQ(Decode(found[i]), expected(i)) << "at " << i << " on rank " << rank();
    }
  }

  // One element more than the array has shows a write past its end.
  template <class T>
  void CheckCollectives(int64_t size) {
    SCOPED_TRACE(std::to_string(size) + " elements of " + std::to_string(sizeof(T)) + " bytes");
    Buffer<T> buffer(*gpu_or_cpu_, size + 1);
    const DeviceArray array(buffer.data(), size);
    const auto check = [&](void (Exchange::*collective)(const DeviceArray&), Share part,
                           FunctionRef<float(int64_t)> expected) {
      Fill(buffer);
      (*exchange_.*collective)(array);
      Expect(buffer, part, expected);
      Expect(buffer, {size, 1}, [&](int64_t i) { return Term(rank(), i); });
    };
    const auto total = [&](int64_t i) { return Total(i); };
    check(&Exchange::Sum, {0, size}, total);
    check(&Exchange::SumToOwners, exchange_->OwnedBy(rank(), size), total);
    check(&Exchange::CopyFromOwners, {0, size}, [&](int64_t i) {
      int owner = 0;
      while (i >= exchange_->OwnedBy(owner, size).end()) ++owner;
      return Term(owner, i);
    });
  }

  // The ranks capture their graphs in different rounds.
  void CheckMarks() {
    constexpr int64_t kHalf = 1 << 16;
    Buffer<float> terms(*gpu_or_cpu_, 2 * kHalf);
    const Buffer<float> sums(*gpu_or_cpu_, 2 * kHalf);
    const std::unique_ptr<Replayer> replayer = gpu_or_cpu_->NewReplayer();
    for (int round = 0; round < 5; ++round) {
      SCOPED_TRACE("round " + std::to_string(round));
      Fill(terms, round);
      replayer->Run(round < rank() ? 1 + round : 0, [&] {
        for (const int half : {1, 0}) {
          gpu_or_cpu_->Copy(sums.data() + half * kHalf, terms.data() + half * kHalf,
                            kHalf * sizeof(float));
          exchange_->Mark(half);
        }
      });
      for (const int half : {1, 0}) exchange_->SumAfter(half, {sums.data() + half * kHalf, kHalf});
      Expect(sums, {0, 2 * kHalf}, [&](int64_t i) { return Total(i, round); });
    }
  }

  std::unique_ptr<Device> gpu_or_cpu_;
  std::unique_ptr<Exchange> exchange_;
};

TEST_P(ExchangeTest, SumsScattersAndGathers) {
  SKIP_WITHOUT_EXCHANGE(device());
  Cluster* cluster = JoinCluster();
  // Vector width and precision mean nothing here, so those cases try another number of ranks.
  if (cluster == nullptr) return RerunAsRanks(mixed() || GetParam() == Backend::kCpuNarrow ? 3 : 2);

  Connect(*cluster);
  const int64_t round = Exchange::kGrain * ranks();
  for (const int64_t size : {int64_t{0}, int64_t{1}, round - 1, round, round + 1, 70 * round - 3}) {
    CheckCollectives<double>(size);
    CheckCollectives<float>(size);
    CheckCollectives<Bfloat16>(size);
  }
  CheckMarks();
}

ON_EVERY_DEVICE(ExchangeTest);

using GpuChoiceTest = DeviceTest;

TEST_P(GpuChoiceTest, RanksTakeTheGpusInTurn) {
  if (device().Describe().find("emulator") == std::string::npos) GTEST_SKIP() << "no emulator";
  for (const int rank : {0, 1, 2, 3}) {
    const auto gpu = OpenDevice({.use_gpu = UseGpu::kYes, .local_rank = rank, .local_ranks = 4});
    EXPECT_NE(gpu->Describe().find("number " + std::to_string(rank % 2)), std::string::npos);
  }
}

TEST_P(GpuChoiceTest, RanksOnOneGpuAreWarnedAndRefused) {
  SKIP_WITHOUT_EXCHANGE(device());
  Cluster* cluster = JoinCluster();
  if (cluster == nullptr) return RerunAsRanks(2);

  const auto warning = [&](Device& own) {
    ::testing::internal::CaptureStderr();
    WarnOfSharedGpus(*cluster, own);
    return ::testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(warning(*OpenDevice({.use_gpu = UseGpu::kNo})), "");
  EXPECT_EQ(warning(device()).find("2 ranks share 1 GPU") != std::string::npos, cluster->leads());
  EXPECT_FAILS(cluster->NewExchange(device()), "each rank needs a GPU of its own");
}

INSTANTIATE_TEST_SUITE_P(, GpuChoiceTest, ::testing::Values(Backend::kGpu), BackendName);

}  // namespace
}  // namespace hone::testing
