// Scores lie [key][query], so a lane holds neighbouring queries. A softmax then runs down the rows
// and never sums across a lane, and neither the number of keys nor the head size leaves a tail.

#include "commentary/attention.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <vector>

#include "base/round_up.h"
#include "compute/cpu/product.h"
#include "compute/cpu/simd.h"
#include "compute/cpu/tasks.h"

namespace hone::commentary {
namespace {

constexpr int kWidestLane = 16;
constexpr int kBandQueries = 2 * kWidestLane;

// A number for each query of a band.
struct alignas(64) BandRow : std::array<float, kBandQueries> {};

// Up to kBandQueries queries that have the same keys: those of one head, or where the memory is
// shared those of all heads, token by token.
class Band {
 public:
  Band(const Attention& attention, const AttentionHead& head, int head_index, int first)
      : attention_(attention),
        head_(head),
        shared_(attention.over == Attention::Over::kSharedMemory),
        first_(first),
        count_(std::min(kBandQueries, QueriesOf(attention, head) - first)),
        cols_(RoundUp(count_, kWidestLane)),
        keys_(head.KeysSeenBy(first + count_ - 1)),
        sum_step_(shared_ ? 1 : attention.heads),
        first_sum_(int64_t{head.first_row} * attention.heads + head_index + first * sum_step_) {
    thread_local std::vector<BandRow> room;
    room.resize(std::max<size_t>(room.size(), 2 * keys_ + head.size));
    const Matrix all = {room.data(), 2 * keys_ + head.size, cols_, kBandQueries};
    scores_ = all.Rows(0, keys_);
    score_gradients_ = all.Rows(keys_, keys_);
    transposed_ = all.Rows(2 * keys_, head.size);
  }

  static int QueriesOf(const Attention& attention, const AttentionHead& head) {
    return head.queries * (attention.over == Attention::Over::kSharedMemory ? attention.heads : 1);
  }

  void Forward() const {
    Compare(attention_.keys, attention_.queries, scores_);
    BandRow log_sums;
    cpu::Vectorized([&]<class Lane>() {
      const Band local = *this;
      for (int col = 0; col < count_; col += Lane::kSize) {
        local.Softmax<Lane>(col).Store(&log_sums[col]);
      }
    });
    for (int query = 0; query < count_; ++query) {
      attention_.log_sums[first_sum_ + query * sum_step_] = log_sums[query];
    }
    cpu::Multiply(Transposed(scores_.Cols(0, count_)), OfKeys(attention_.values),
                  OfQueries(attention_.outputs), Write::kAssign);
  }

  // The last band sees all keys, so it comes first and assigns their gradients.
  void Backward(const AttentionGradients& gradients) const {
    Compare(attention_.keys, attention_.queries, scores_);
    Compare(attention_.values, gradients.outputs, score_gradients_);
    const BandRow log_sums = Gather(attention_.log_sums);
    const BandRow dots = Gather(gradients.dots);
    cpu::Vectorized([&]<class Lane>() {
      const Band local = *this;
      for (int col = 0; col < count_; col += Lane::kSize) {
        local.SoftmaxBackward(col, Lane::Load(&log_sums[col]), Lane::Load(&dots[col]));
      }
    });
    const Matrix of_scores = score_gradients_.Cols(0, count_);
    cpu::Multiply(Transposed(of_scores), OfKeys(attention_.keys), OfQueries(gradients.queries),
                  Write::kAssign);
    if (shared_) return;
    const Write write = first_ + count_ == head_.queries ? Write::kAssign : Write::kAdd;
    cpu::Multiply(of_scores, OfQueries(attention_.queries), OfKeys(gradients.keys), write);
    cpu::Multiply(scores_.Cols(0, count_), OfQueries(gradients.outputs), OfKeys(gradients.values),
                  write);
  }

 private:
  Matrix OfQueries(const Matrix& all) const {
    const Matrix own = all.Rows(head_.first_row, head_.queries);
    return (shared_ ? own.Reshaped(head_.size) : own.Cols(head_.first_col, head_.size))
        .Rows(first_, count_);
  }
  Matrix OfKeys(const Matrix& all) const {
    return all.Rows(head_.first_key, keys_).Cols(head_.first_col, head_.size);
  }

  BandRow Gather(const float* of_heads) const {
    BandRow row = {};
    for (int query = 0; query < count_; ++query) {
      row[query] = of_heads[first_sum_ + query * sum_step_];
    }
    return row;
  }

  // products[key][query] = the dot product of their rows.
  void Compare(const Matrix& by_key, const Matrix& by_query, const Matrix& products) const {
    const Matrix own = OfQueries(by_query);
    for (int col = 0; col < own.cols; ++col) {
      float* to = transposed_.FloatRow(col);
      std::fill_n(to, kBandQueries, 0.0F);
      HONE_UNROLL
      for (int query = 0; query < count_; ++query) to[query] = own.FloatRow(query)[col];
    }
    cpu::Multiply(OfKeys(by_key), transposed_, products, Write::kAssign);
  }

  template <class Lane>
  HONE_INLINE Lane Score(int key, int col) const {
    const Lane score = scores_.Load<Lane>(key, col) * attention_.scale;
    const int blind_queries = key + 1 - head_.KeysSeenBy(first_ + col);
    if (blind_queries <= 0) return score;
    return Select(Lane::Iota() < static_cast<float>(blind_queries), Lane(-FLT_MAX), score);
  }

  template <class Lane>
  HONE_INLINE Lane Kept(int key, int col) const {
    return attention_.dropout.Factor<Lane>(head_.Counter(0, key) + first_ + col);
  }

  // Leaves the values' weights in place of the scores, and returns the log of the sum.
  template <class Lane>
  HONE_INLINE Lane Softmax(int col) const {
    Lane top = -FLT_MAX;
    for (int key = 0; key < keys_; ++key) top = Max(top, Score<Lane>(key, col));
    Lane sum = 0.0F;
    for (int key = 0; key < keys_; ++key) {
      const Lane weight = Exp(Score<Lane>(key, col) - top);
      sum = sum + weight;
      scores_.Store(key, col, weight);
    }
    const Lane share = 1.0F / sum;
    for (int key = 0; key < keys_; ++key) {
      scores_.Store(key, col, scores_.Load<Lane>(key, col) * share * Kept<Lane>(key, col));
    }
    return top + Log(sum);
  }

  // Leaves those weights again, and turns their gradients into the scores'.
  template <class Lane>
  HONE_INLINE void SoftmaxBackward(int col, const Lane& log_sum, const Lane& dot) const {
    for (int key = 0; key < keys_; ++key) {
      const Lane probability = Exp(Score<Lane>(key, col) - log_sum);
      const Lane kept = Kept<Lane>(key, col);
      const Lane excess = score_gradients_.Load<Lane>(key, col) * kept - dot;
      scores_.Store(key, col, probability * kept);
      score_gradients_.Store(key, col, probability * excess * attention_.scale);
    }
  }

  Attention attention_;
  AttentionHead head_;
  bool shared_;
  int first_;
  int count_;
  int cols_;
  int keys_;
  int sum_step_;
  int64_t first_sum_;
  Matrix scores_;
  Matrix score_gradients_;
  Matrix transposed_;
};

// A head's bands come last to first.
void ForEachBand(const Attention& attention, FunctionRef<void(const Band&)> visit) {
  const int heads = attention.over == Attention::Over::kSharedMemory ? 1 : attention.heads;
  cpu::RunTasks(attention.slice.comment_count, [&](int64_t comment) {
    for (int index = 0; index < heads; ++index) {
      const AttentionHead head(attention, attention.slice.comments[comment], index);
      for (int band = (Band::QueriesOf(attention, head) - 1) / kBandQueries; band >= 0; --band) {
        visit(Band(attention, head, index, band * kBandQueries));
      }
    }
  });
}

}  // namespace

void AttendOnCpu(const Attention& attention) {
  ForEachBand(attention, [](const Band& band) { band.Forward(); });
}

void AttendBackwardOnCpu(const Attention& attention, const AttentionGradients& gradients) {
  ForEachBand(attention, [&](const Band& band) { band.Backward(gradients); });
}

}  // namespace hone::commentary
