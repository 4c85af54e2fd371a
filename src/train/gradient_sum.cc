#include "train/gradient_sum.h"

#include <ranges>

#include "compute/map.h"
#include "train/step_kernels.h"

namespace hone {
namespace {

// A smaller bucket would spend more of its time on latency than on bytes.
constexpr int64_t kSmallestBucket = 1 << 18;
constexpr int64_t kMostBuckets = 8;

std::vector<Share> BucketsOf(const Layout& layout) {
  const int64_t enough = std::max(kSmallestBucket, layout.size() / kMostBuckets);
  std::vector<Share> buckets;
  int64_t end = layout.size();
  for (const Segment& segment : layout.segments() | std::views::reverse) {
    if (end - segment.offset < enough && segment.offset > 0) continue;
    buckets.push_back({segment.offset, end - segment.offset});
    end = segment.offset;
  }
  return buckets;
}

}  // namespace

GradientSum::GradientSum(Device& device, Parameters& parameters, Exchange& exchange,
                         Options options)
    : device_(device),
      parameters_(parameters),
      exchange_(exchange),
      to_owners_(options.to_owners),
      buckets_(exchange.overlaps() && !to_owners_
                   ? BucketsOf(parameters.layout)
                   : std::vector{Share{0, parameters.layout.size()}}) {
  if (options.narrow) narrow_ = Buffer<Bfloat16>(device, parameters.layout.size());
}

void GradientSum::Watch(FunctionRef<void()> backward) {
  closed_ = 0;
  if (buckets_.size() > 1) {
    parameters_.on_finished = [this](int64_t offset) { CloseBucketsFrom(offset); };
  }
  backward();
  parameters_.on_finished = nullptr;
  CloseBucketsFrom(0);
}

void GradientSum::CloseBucketsFrom(int64_t offset) {
  for (; closed_ < buckets_.size() && buckets_[closed_].first >= offset; ++closed_) {
    const Share bucket = buckets_[closed_];
    if (narrow_.size() > 0) {
      ForEach(device_, bucket.count / kNarrowRun,
              NarrowOp{reinterpret_cast<WideRun*>(parameters_.gradients.data() + bucket.first),
                       reinterpret_cast<NarrowRun*>(narrow_.data() + bucket.first)});
    }
    exchange_.Mark(static_cast<int>(closed_));
  }
}

DeviceArray GradientSum::Travelling(Share part) const {
  if (narrow_.size() > 0) return {narrow_.data() + part.first, part.count};
  return {parameters_.gradients.data() + part.first, part.count};
}

void GradientSum::Start() {
  if (to_owners_) return exchange_.SumToOwners(Travelling(buckets_.front()));
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    exchange_.SumAfter(static_cast<int>(bucket), Travelling(buckets_[bucket]));
  }
}

void GradientSum::Finish() {
  exchange_.Join();
  if (narrow_.size() == 0) return;
  const int64_t size = parameters_.layout.size();
  const Share part =
      to_owners_ ? exchange_.OwnedBy(exchange_.ranks().rank(), size) : Share{0, size};
  ForEach(device_, part.count / kNarrowRun,
          WidenOp{reinterpret_cast<NarrowRun*>(narrow_.data() + part.first),
                  reinterpret_cast<WideRun*>(parameters_.gradients.data() + part.first)});
}

}  // namespace hone
