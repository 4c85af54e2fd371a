#include "support/thread_ranks.h"

#include <condition_variable>
#include <cstring>
#include <exception>
#include <mutex>
#include <thread>

#include "base/error.h"

namespace hone::testing {
namespace {

using Bytes = std::span<const std::byte>;

class Meeting {
 public:
  explicit Meeting(int size) : offers_(size) {}

  // Returns when all have brought an offer, and all have read those of the others.
  void Trade(int rank, std::span<const Bytes> offer,
             FunctionRef<void(int, std::span<const Bytes>)> read) {
    std::unique_lock lock(mutex_);
    offers_[rank] = offer;
    AwaitAll(lock);
    for (int from = 0; from < std::ssize(offers_) && !error_; ++from) read(from, offers_[from]);
    AwaitAll(lock);
  }

  void Abort(std::exception_ptr error) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::move(error);
    changed_.notify_all();
  }
  const std::exception_ptr& error() const { return error_; }

 private:
  void AwaitAll(std::unique_lock<std::mutex>& lock) {
    const size_t all = (arrivals_++ / offers_.size() + 1) * offers_.size();
    changed_.notify_all();
    changed_.wait(lock, [&] { return arrivals_ >= all || error_; });
    if (arrivals_ < all) Fail("another rank failed");
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::span<const Bytes>> offers_;
  size_t arrivals_ = 0;
  std::exception_ptr error_;
};

class ThreadRanks : public Ranks {
 public:
  ThreadRanks(int rank, int size, Meeting& meeting) : Ranks(rank, size), meeting_(meeting) {}

  void Sum(std::span<double> values) override {
    const std::vector<std::string> all = GatherBytes(std::as_bytes(values));
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = 0;
      for (const std::string& bytes : all) {
        double term = 0;
        std::memcpy(&term, &bytes.at(i * sizeof term), sizeof term);
        values[i] += term;
      }
    }
  }

  void Broadcast(std::span<std::byte> bytes) override {
    GatherBytes(bytes).front().copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  }

  std::vector<std::string> Gather(std::string_view own) override {
    return GatherBytes(std::as_bytes(std::span(own)));
  }

  void Deal(std::span<const Bytes> outgoing,
            std::span<const std::span<std::byte>> incoming) override {
    meeting_.Trade(rank(), outgoing, [&](int from, std::span<const Bytes> offer) {
      const Bytes sent = offer[rank()];
      if (sent.size() != incoming[from].size()) {
        Fail("rank {} expected {} bytes from rank {}, found {}", rank(), incoming[from].size(),
             from, sent.size());
      }
      std::copy(sent.begin(), sent.end(), incoming[from].begin());
    });
  }

 private:
  std::vector<std::string> GatherBytes(Bytes own) {
    std::vector<std::string> all;
    meeting_.Trade(rank(), {&own, 1}, [&](int /*from*/, std::span<const Bytes> offer) {
      all.emplace_back(reinterpret_cast<const char*>(offer[0].data()), offer[0].size());
    });
    return all;
  }

  Meeting& meeting_;
};

}  // namespace

void OnThreadRanks(int size, FunctionRef<void(Ranks&)> body) {
  Meeting meeting(size);
  std::vector<std::thread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([&, rank] {
      try {
        ThreadRanks ranks(rank, size, meeting);
        body(ranks);
      } catch (...) {
        meeting.Abort(std::current_exception());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (meeting.error()) std::rethrow_exception(meeting.error());
}

}  // namespace hone::testing
