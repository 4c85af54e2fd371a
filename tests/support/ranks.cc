#include "support/ranks.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "io/input.h"
#include "io/safetensors.h"

namespace hone::testing {
namespace {

std::vector<Tensor> ReadFloatTensors(const std::string& path,
                                     const std::vector<std::string>& left_out) {
  Input input(path);
  std::vector<Tensor> tensors;
  for (SafetensorsReader reader(input); !reader.AtEnd();) {
    Tensor tensor = reader.Next();
    const auto in_name = [&](const std::string& part) {
      return tensor.name.find(part) != std::string::npos;
    };
    if (tensor.dtype == "F32" && std::ranges::none_of(left_out, in_name))
      tensors.push_back(std::move(tensor));
  }
  return tensors;
}

}  // namespace

// Other tests share the cores, so ranks that wait must give way.
std::string Mpirun(int ranks) {
  return "timeout --kill-after=5 120 mpirun --allow-run-as-root --oversubscribe --bind-to none "
         "--mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,vader "
         "--mca oob_tcp_if_include lo -n " +
         std::to_string(ranks) + " ";
}

double LargestDifference(const std::string& path_a, const std::string& path_b,
                         const std::vector<std::string>& left_out) {
  const std::vector<Tensor> a = ReadFloatTensors(path_a, left_out);
  const std::vector<Tensor> b = ReadFloatTensors(path_b, left_out);
  if (a.empty() || !std::ranges::equal(a, b, std::equal_to<TensorInfo>()))
    Fail("{} and {}: expected the same tensors, and at least one", path_a, path_b);
  double largest = 0;
  for (size_t tensor = 0; tensor < a.size(); ++tensor) {
    const std::span<const float> values_a = a[tensor].floats();
    const std::span<const float> values_b = b[tensor].floats();
    for (size_t i = 0; i < values_a.size(); ++i) {
      const double difference = std::abs(double{values_a[i]} - values_b[i]);
      if (!std::isfinite(difference)) return INFINITY;
      largest = std::max(largest, difference);
    }
  }
  return largest;
}

}  // namespace hone::testing
