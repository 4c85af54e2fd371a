#include "train/events.h"

#include <algorithm>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "base/function_ref.h"
#include "io/tfrecord.h"

namespace hone {
namespace {

using protozero::pbf_writer;

constexpr int kBuckets = 30;

// Field numbers, from TensorBoard's event.proto and summary.proto.
enum EventField : uint32_t { kTime = 1, kStep = 2, kVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField : uint32_t { kTag = 1, kSimpleValue = 2, kHistogram = 5 };
enum HistogramField : uint32_t { kMin = 1, kMax, kCount, kSum, kSquares, kEdges, kCounts };
constexpr uint32_t kSummaryValue = 1;
constexpr uint32_t kSessionStatus = 1;
constexpr int kStatusStart = 1;

using Fields = FunctionRef<void(pbf_writer&)>;

std::string Event(double time, int64_t step, Fields add_content) {
  std::string message;
  pbf_writer event(message);
  event.add_double(kTime, time);
  if (step != 0) event.add_int64(kStep, step);
  add_content(event);
  return FrameTfRecord(message);
}

std::string ValueEvent(double time, int64_t step, const std::string& tag, Fields add_value) {
  return Event(time, step, [&](pbf_writer& event) {
    pbf_writer summary(event, kSummary);
    pbf_writer value(summary, kSummaryValue);
    value.add_string(kTag, tag);
    add_value(value);
  });
}

}  // namespace

Histogram Histogram::Of(std::span<const float> values) {
  Histogram result;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    if (result.count++ == 0) result.min = result.max = value;
    result.min = std::min(result.min, value);
    result.max = std::max(result.max, value);
    result.sum += value;
    result.squares += value * value;
  }
  const int buckets = result.min < result.max ? kBuckets : 1;
  for (int bucket = 1; bucket <= buckets; ++bucket) {
    result.right_edges.push_back(std::lerp(result.min, result.max, 1.0 * bucket / buckets));
  }
  result.counts.resize(buckets);
  const double scale = buckets == 1 ? 0 : buckets / (result.max - result.min);
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    ++result.counts[std::min(buckets - 1, static_cast<int>((value - result.min) * scale))];
  }
  return result;
}

std::string VersionEvent(double time) {
  return Event(time, 0, [](pbf_writer& event) { event.add_string(kVersion, "brain.Event:2"); });
}

std::string StartEvent(double time, int64_t step) {
  return Event(time, step, [](pbf_writer& event) {
    pbf_writer(event, kSessionLog).add_enum(kSessionStatus, kStatusStart);
  });
}

std::string ScalarEvent(double time, int64_t step, const Scalar& scalar) {
  return ValueEvent(time, step, scalar.tag, [&](pbf_writer& value) {
    value.add_float(kSimpleValue, static_cast<float>(scalar.value));
  });
}

std::string HistogramEvent(double time, int64_t step, const std::string& tag,
                           const Histogram& histogram) {
  return ValueEvent(time, step, tag, [&](pbf_writer& value) {
    pbf_writer fields(value, kHistogram);
    fields.add_double(kMin, histogram.min);
    fields.add_double(kMax, histogram.max);
    fields.add_double(kCount, histogram.count);
    fields.add_double(kSum, histogram.sum);
    fields.add_double(kSquares, histogram.squares);
    fields.add_packed_double(kEdges, histogram.right_edges.begin(), histogram.right_edges.end());
    fields.add_packed_double(kCounts, histogram.counts.begin(), histogram.counts.end());
  });
}

}  // namespace hone
