#include <climits>
#include <cstring>

#include "base/error.h"
#include "cluster/mpi_api.h"
#include "cluster/mpi_cluster.h"

namespace hone::mpi {
namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void AddBfloat16(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  const auto* terms = static_cast<const Bfloat16*>(from);
  auto* sums = static_cast<Bfloat16*>(to);
  const int size = *count;
#pragma omp simd
  for (int i = 0; i < size; ++i) sums[i] = Bfloat16::Of(sums[i].value() + terms[i].value());
}

MPI_Datatype TypeOf(const DeviceArray& array) {
  using enum DeviceArray::Type;
  return array.type == kDouble ? MPI_DOUBLE : array.type == kFloat ? MPI_FLOAT : MPI_UINT16_T;
}

class HostExchange : public Exchange {
 public:
  explicit HostExchange(const Ranks& ranks) : Exchange(ranks) {
    MPI_Op_create(AddBfloat16, 1, &add_bfloat16_);
  }
  ~HostExchange() override { MPI_Op_free(&add_bfloat16_); }

  void Sum(const DeviceArray& array) override {
    ForEachPiece(array.size, [&](int64_t first, int count) {
      MPI_Allreduce(MPI_IN_PLACE, array.At(first), count, TypeOf(array), AdditionOf(array),
                    MPI_COMM_WORLD);
    });
  }

  void SumToOwners(const DeviceArray& array) override {
    MPI_Reduce_scatter(MPI_IN_PLACE, array.data, Owned(array, &Share::count).data(), TypeOf(array),
                       AdditionOf(array), MPI_COMM_WORLD);
    // MPI leaves the part at the start.
    const Share own = OwnedBy(ranks().rank(), array.size);
    std::memmove(array.At(own.first), array.data, own.count * array.element_bytes());
  }

  void CopyFromOwners(const DeviceArray& array) override {
    MPI_Allgatherv(MPI_IN_PLACE, 0, TypeOf(array), array.data, Owned(array, &Share::count).data(),
                   Owned(array, &Share::first).data(), TypeOf(array), MPI_COMM_WORLD);
  }

 private:
  MPI_Op AdditionOf(const DeviceArray& array) const {
    return array.type == DeviceArray::Type::kBfloat16 ? add_bfloat16_ : MPI_SUM;
  }

  std::vector<int> Owned(const DeviceArray& array, int64_t Share::* field) const {
    if (array.size > INT_MAX) {
      Fail("MPI can shard {} weights at most, not {}; give --shard-optimizer=false", INT_MAX,
           array.size);
    }
    std::vector<int> values(ranks().size());
    for (int rank = 0; rank < ranks().size(); ++rank) {
      values[rank] = static_cast<int>(OwnedBy(rank, array.size).*field);
    }
    return values;
  }

  MPI_Op add_bfloat16_ = MPI_OP_NULL;
};

}  // namespace

std::unique_ptr<Exchange> NewHostExchange(const Ranks& ranks) {
  return std::make_unique<HostExchange>(ranks);
}

}  // namespace hone::mpi
