#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Neighbouring items of a sequence.
struct Share {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

// The processes of one job, as code without MPI sees them. This class is a process on its own.
//
// The virtual calls are collective: all ranks make the same ones, in the same order, from their
// main threads.
class Ranks {
 public:
  static Ranks& Alone();

  explicit Ranks(int rank = 0, int size = 1) : rank_(rank), size_(size) {}
  virtual ~Ranks() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  // The rank that writes files and logs.
  bool leads() const { return rank_ == 0; }

  // Shares lie in the order of the ranks, and differ by at most one item. The first are the larger.
  Share ShareOf(int64_t items, int rank) const;
  Share ShareOf(int64_t items) const { return ShareOf(items, rank_); }

  virtual void Sum(std::span<double> /*values*/) {}
  // Everybody gets the leader's bytes.
  virtual void Broadcast(std::span<std::byte> /*bytes*/) {}
  // Everybody gets everybody's text, by rank.
  virtual std::vector<std::string> Gather(std::string_view own) { return {std::string(own)}; }
  // Sends outgoing[r] to rank r, and fills incoming[r] from it. Both ends must expect the same
  // size.
  virtual void Deal(std::span<const std::span<const std::byte>> outgoing,
                    std::span<const std::span<std::byte>> incoming);

 private:
  int rank_;
  int size_;
};

}  // namespace hone
