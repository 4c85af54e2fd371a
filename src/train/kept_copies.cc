#include "train/kept_copies.h"

#include "base/error.h"

namespace hone {

void KeptCopies::Take(std::vector<WeightCopy> copies, Optimizer& optimizer) {
  copies_ = std::move(copies);
  stale_ = Buffer<double>(device_, 1);
  for (const WeightCopy& copy : copies_) optimizer.Copy(copy);
}

void KeptCopies::BeforeStep() {
  if (std::exchange(trusted_, true)) return;
  for (const WeightCopy& copy : copies_) MakeCopy(device_, copy);
}

void KeptCopies::Release() {
  if (!std::exchange(trusted_, false) || copies_.empty()) return;
  for (const WeightCopy& copy : copies_) CountStale(device_, copy, stale_.data());
  if (const double count = stale_.Download().front(); count > 0) {
    Fail("a bug in Hone: {} weights have changed without the copies that a step reads", count);
  }
}

}  // namespace hone
