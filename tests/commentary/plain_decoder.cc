#include "plain_decoder.h"

#include <algorithm>
#include <numeric>

namespace hone::commentary {
namespace {

double Kept(Dropout dropout, uint32_t counter) {
  const bool dropped = UniformOf(counter + dropout.site * Dropout::kSiteDistance) < dropout.rate;
  return dropped ? 0 : 1 / (1.0 - dropout.rate);
}

double Dot(const Values& left, const double* right) {
  return std::transform_reduce(left.begin(), left.end(), right, 0.0);
}

Values LogSoftmax(Values scores) {
  const double top = std::ranges::max(scores);
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - top);
  for (double& score : scores) score -= top + std::log(sum);
  return scores;
}

// By the rows of `weights` from `first` on.
Rows Project(const Rows& in, const Values& weights, int outputs, int first = 0) {
  Rows out(in.size(), Values(outputs));
  for (size_t row = 0; row < in.size(); ++row) {
    for (int col = 0; col < outputs; ++col) {
      out[row][col] = Dot(in[row], &weights[(first + col) * in[row].size()]);
    }
  }
  return out;
}

template <class Function>
Rows Changed(Rows rows, const Function& element) {
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t col = 0; col < rows[row].size(); ++col) {
      rows[row][col] = element(rows[row][col], row, col);
    }
  }
  return rows;
}

Rows WithPositions(const Rows& rows) {
  const int half = rows[0].size() / 2;
  return Changed(rows, [&](double value, int position, int col) {
    if (col >= 2 * half) return value;
    const double angle = position * std::exp(-std::log(1e4) * (col % half) / std::max(half - 1, 1));
    return value + (col < half ? std::sin(angle) : std::cos(angle));
  });
}

class Pass {
 public:
  Pass(const PlainDecoder& decoder, const Comment& comment, Random noise)
      : decoder_(decoder), shape_(decoder.shape), comment_(comment) {
    packed_.length = packed_.keys = comment.tokens.size();
    packed_.noise = noise.Next();
    for (int row = 0; row < packed_.length; ++row) row_noise_.push_back(noise.Next());
  }

  Rows Logits() {
    const Rows memory = Memory();
    Rows stream = Dropped(Embedded());
    const auto add = [&](const Rows& branch) {
      stream = Changed(Dropped(branch),
                       [&](double value, int row, int col) { return stream[row][col] + value; });
    };
    for (int layer = 0; layer < shape_.layers; ++layer) {
      const Rows own = Normalised(stream, LayerTensor(layer, "self/norm"));
      add(Attended(LayerTensor(layer, "self/"), own, own, true));
      add(Attended(LayerTensor(layer, "cross/"),
                   Normalised(stream, LayerTensor(layer, "cross/norm")), memory, false));
      add(FedForward(LayerTensor(layer, "feed/"),
                     Normalised(stream, LayerTensor(layer, "feed/norm"))));
    }
    return Project(Normalised(stream, kFinalNorm), Of(kEmbedding), shape_.vocabulary);
  }

 private:
  const Values& Of(const std::string& name) const { return decoder_.tensors.at(name); }
  Dropout NextDropout() { return {decoder_.options.dropout, site_++}; }

  Rows Dropped(const Rows& rows) {
    return Changed(rows, [&, dropout = NextDropout()](double value, int row, int col) {
      return value * Kept(dropout, row_noise_[row] + col);
    });
  }

  Rows Memory() const {
    Rows memory;
    for (const int position : {comment_.subject.before, comment_.subject.after}) {
      for (int square = 0; square < 64; ++square) {
        const float* first = &decoder_.encodings[(position * 64 + square) * shape_.memory_width];
        memory.emplace_back(first, first + shape_.memory_width);
      }
    }
    memory.emplace_back(shape_.memory_width, comment_.subject.black_to_move ? 1 : 0);
    return WithPositions(memory);
  }

  Rows Embedded() const {
    const Rows zeros(packed_.length, Values(shape_.width));
    return WithPositions(Changed(zeros, [&](double zero, int row, int col) {
      if (row == 0) return zero;
      return Of(kEmbedding)[comment_.tokens[row - 1] * shape_.width + col] *
             std::sqrt(shape_.width);
    }));
  }

  Rows Normalised(Rows rows, const std::string& name) const {
    for (Values& row : rows) {
      const double mean = std::reduce(row.begin(), row.end()) / row.size();
      for (double& value : row) value -= mean;
      const double deviation = std::sqrt(Dot(row, row.data()) / row.size() + 1e-6);
      for (double& value : row) value /= deviation;
    }
    const Values& gamma = Of(name + "/gamma");
    const Values& beta = Of(name + "/beta");
    return Changed(rows,
                   [&](double value, int, int col) { return value * gamma[col] + beta[col]; });
  }

  Rows Attended(const std::string& prefix, const Rows& in, const Rows& source, bool is_self) {
    const Values& to_query = Of(prefix + (is_self ? "query_key_value" : "query"));
    const Values& to_key = Of(prefix + (is_self ? "query_key_value" : "key_value"));
    const int first_key = is_self ? shape_.width : 0;
    const int size = shape_.head_size();
    Attention kind = {};
    kind.over = is_self ? Attention::Over::kEarlierTokens : Attention::Over::kMemory;
    kind.heads = shape_.heads;
    const Dropout dropout = NextDropout();
    Rows mixed(in.size());
    for (int head = 0; head < shape_.heads; ++head) {
      const Rows own =
          PlainAttention({kind, packed_, head}, dropout, 1 / std::sqrt(size),
                         Project(in, to_query, size, head * size),
                         Project(source, to_key, size, first_key + head * size),
                         Project(source, to_key, size, first_key + shape_.width + head * size));
      for (size_t row = 0; row < in.size(); ++row) {
        mixed[row].insert(mixed[row].end(), own[row].begin(), own[row].end());
      }
    }
    return Project(mixed, Of(prefix + "output"), shape_.width);
  }

  Rows Dense(const Rows& in, const std::string& name) const {
    const Values& bias = Of(name + "_bias");
    return Changed(Project(in, Of(name), bias.size()),
                   [&](double value, int, int col) { return value + bias[col]; });
  }

  Rows FedForward(const std::string& prefix, const Rows& in) {
    const auto relu = [](double value, int, int) { return std::max(value, 0.0); };
    return Dense(Dropped(Changed(Dense(in, prefix + "hidden"), relu)), prefix + "output");
  }

  const PlainDecoder& decoder_;
  const DecoderShape& shape_;
  Comment comment_;
  PackedComment packed_;
  std::vector<uint32_t> row_noise_;
  uint32_t site_ = 0;
};

}  // namespace

Rows PlainAttention(const AttentionHead& head, Dropout dropout, double scale, const Rows& queries,
                    const Rows& keys, const Rows& values) {
  Rows outputs(queries.size(), Values(values[0].size()));
  for (size_t query = 0; query < queries.size(); ++query) {
    Values scores(head.causal ? query + 1 : keys.size());
    for (size_t key = 0; key < scores.size(); ++key) {
      scores[key] = scale * Dot(queries[query], keys[key].data());
    }
    scores = LogSoftmax(scores);
    for (size_t key = 0; key < scores.size(); ++key) {
      const double weight = std::exp(scores[key]) * Kept(dropout, head.Counter(query, key));
      for (size_t col = 0; col < values[key].size(); ++col) {
        outputs[query][col] += weight * values[key][col];
      }
    }
  }
  return outputs;
}

Rows PlainDecoder::Logits(const Comment& comment, Random noise) const {
  return Pass(*this, comment, noise).Logits();
}

Values PlainDecoder::Metrics(std::span<const Comment> comments, const Random& dropout) const {
  Values sums(Metric::kCount);
  const double smoothing = options.label_smoothing;
  for (size_t index = 0; index < comments.size(); ++index) {
    const Rows logits = Logits(comments[index], dropout.Fork(index));
    for (size_t row = 0; row < logits.size(); ++row) {
      const int label = comments[index].tokens[row];
      const Values log_shares = LogSoftmax(logits[row]);
      for (int id = 0; id < shape.vocabulary; ++id) {
        const double target = id == label ? 1 - smoothing : smoothing / (shape.vocabulary - 1);
        if (target > 0) sums[Metric::kLoss] += target * (std::log(target) - log_shares[id]);
      }
      sums[Metric::kAccuracy] += std::ranges::max_element(log_shares) == log_shares.begin() + label;
    }
  }
  return sums;
}

}  // namespace hone::commentary
