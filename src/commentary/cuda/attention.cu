#include "commentary/cuda/attention_block.cuh"
#include "compute/cuda/runtime.cuh"

namespace hone::commentary {
namespace {

constexpr int kBlocksPerMultiprocessor = 4;

// The softmax is found on the way: what has been summed shrinks whenever the top score grows.
template <class T>
struct ForwardBlock : Block<T> {
  using Base = Block<T>;
  using Base::attention, Base::shared, Base::sections, Base::own_section, Base::head;
  using typename Base::HeadStrip;

  struct Running {
    float top = -FLT_MAX;
    // This strip's share.
    float sum = 0;
    HeadStrip output = {};
  };

  // Leaves the values in their tile.
  __device__ __forceinline__ ScoreStrip Products(Range queries, Range keys) const {
    TileSum<T, kQueries, kKeys> products;
    shared.values.Load(this->ByKey(attention.values, keys, own_section));
    for (int section = 0; section < sections; ++section) {
      if (section > 0) __syncthreads();
      if (sections > 1 || keys.first == 0) {
        shared.queries.Load(this->ByQuery(attention.queries, queries, section));
      }
      shared.keys.Load(this->ByKey(attention.keys, keys, section));
      __syncthreads();
      products.Add(OperandOf(shared.queries), OperandOf(shared.keys).Transposed(),
                   {queries.count, keys.count, this->ColsOf(section)});
    }
    products.Store(shared.sums);
    __syncthreads();
    return ScoreStrip::Load(shared.sums);
  }

  // What the strips of this row have.
  __device__ __forceinline__ cuda::Pack<kStripsPerRow> Exchange(float own) const {
    shared.exchange[StripRow()][StripIndex()] = own;
    __syncthreads();
    return cuda::Pack<kStripsPerRow>::Fill([&](int i) { return shared.exchange[StripRow()][i]; });
  }

  __device__ __forceinline__ void AddKeys(Range queries, Range keys, Running& running) const {
    ScoreStrip scores = Products(queries, keys);
    float top = running.top;
    HONE_UNROLL
    for (int pack = 0; pack < ScoreStrip::kPacks; ++pack) {
      const int seen = this->Seen(queries, keys.first + ScoreStrip::ColOf(pack));
      scores.packs[pack] = this->Masked(scores.packs[pack], seen);
      top = fmaxf(top, Largest(scores.packs[pack]));
    }
    top = Largest(Exchange(top));
    const float shrink = cuda::QuickExp(running.top - top);
    running.top = top;
    running.sum *= shrink;
    HONE_UNROLL
    for (int pack = 0; pack < ScoreStrip::kPacks; ++pack) {
      const int first_key = keys.first + ScoreStrip::ColOf(pack);
      Eight weights = 0.0F;
      if (this->Seen(queries, first_key) > 0) {
        weights = Exp(scores.packs[pack] - top);
        running.sum += Sum(weights);
        weights = weights * this->Kept(queries, first_key);
      }
      scores.packs[pack] = weights;
    }
    const auto weights = scores.template Replace<T>(shared.sums);
    __syncthreads();

    TileSum<T, kQueries, kTileCols<T>> mixed;
    mixed.Add(weights, OperandOf(shared.values),
              {queries.count, this->ColsOf(own_section), keys.count});
    mixed.Store(shared.second_sums());
    __syncthreads();
    const HeadStrip added = HeadStrip::Load(shared.second_sums());
    HONE_UNROLL
    for (int pack = 0; pack < HeadStrip::kPacks; ++pack) {
      running.output.packs[pack] = running.output.packs[pack] * shrink + added.packs[pack];
    }
  }

  __device__ __forceinline__ void Run(Range queries) const {
    Running running;
    const int end = head.KeysSeenBy(queries.first + queries.count - 1);
    for (int first = 0; first < end; first += kKeys) {
      AddKeys(queries, RangeFrom(first, end, kKeys), running);
    }
    const float sum = Sum(Exchange(running.sum));
    if (StripRow() >= queries.count) return;
    HONE_UNROLL
    for (Eight& pack : running.output.packs) pack = pack * (1 / sum);
    running.output.Put(this->ByQuery(attention.outputs, queries, own_section), false);
    if (own_section == 0 && StripIndex() == 0) {
      attention.log_sums[this->SumIndex(queries)] = running.top + logf(sum);
    }
  }
};

// The gradients of some keys and values stay in registers while the queries pass. Those of the
// queries add up in global memory, each element always by the same thread.
template <class T>
struct BackwardBlock : Block<T> {
  using Base = Block<T>;
  using Base::attention, Base::shared, Base::sections, Base::own_section, Base::head;
  using typename Base::HeadStrip;
  using KeySum = TileSum<T, kKeys, kTileCols<T>>;

  // Leaves the scores' products and the weights' gradients in the two halves of the sums.
  __device__ __forceinline__ void Products(Range queries, Range keys, bool new_keys) const {
    TileSum<T, kQueries, kKeys> products;
    TileSum<T, kQueries, kKeys> of_weights;
    for (int turn = 0; turn < sections; ++turn) {
      const int section = this->SectionInTurn(turn);
      if (turn > 0) __syncthreads();
      shared.queries.Load(this->ByQuery(attention.queries, queries, section));
      shared.output_gradients.Load(this->ByQuery(gradients.outputs, queries, section));
      if (sections > 1 || new_keys) {
        shared.keys.Load(this->ByKey(attention.keys, keys, section));
        shared.values.Load(this->ByKey(attention.values, keys, section));
      }
      __syncthreads();
      const Sizes sizes = {queries.count, keys.count, this->ColsOf(section)};
      products.Add(OperandOf(shared.queries), OperandOf(shared.keys).Transposed(), sizes);
      of_weights.Add(OperandOf(shared.output_gradients), OperandOf(shared.values).Transposed(),
                     sizes);
    }
    products.Store(shared.sums);
    of_weights.Store(shared.second_sums());
    __syncthreads();
  }

  // Turns those two into the weights and the gradients of the products.
  __device__ __forceinline__ void SoftmaxBackward(Range queries, Range keys, ScoreStrip& scores,
                                                  ScoreStrip& of_scores) const {
    HONE_UNROLL
    for (int pack = 0; pack < ScoreStrip::kPacks; ++pack) {
      const int first_key = keys.first + ScoreStrip::ColOf(pack);
      const int seen = this->Seen(queries, first_key);
      if (seen <= 0) {
        scores.packs[pack] = of_scores.packs[pack] = 0.0F;
        continue;
      }
      const int64_t index = this->SumIndex(queries);
      const Eight shares = Exp(this->Masked(scores.packs[pack], seen) - attention.log_sums[index]);
      const Eight kept = this->Kept(queries, first_key);
      const Eight excess = of_scores.packs[pack] * kept - gradients.dots[index];
      scores.packs[pack] = shares * kept;
      of_scores.packs[pack] = shares * excess * attention.scale;
    }
  }

  __device__ __forceinline__ void AddQueries(Range queries, Range keys, KeySum& of_keys,
                                             KeySum& of_values) const {
    ScoreStrip scores = ScoreStrip::Load(shared.sums);
    ScoreStrip of_scores = ScoreStrip::Load(shared.second_sums());
    SoftmaxBackward(queries, keys, scores, of_scores);
    __syncthreads();
    const auto weights = scores.template Replace<T>(shared.sums);
    const auto of_products = of_scores.template Replace<T>(shared.second_sums());
    __syncthreads();

    const int cols = this->ColsOf(own_section);
    const Sizes by_key = {keys.count, cols, queries.count};
    of_values.Add(weights.Transposed(), OperandOf(shared.output_gradients), by_key);
    of_keys.Add(of_products.Transposed(), OperandOf(shared.queries), by_key);
    TileSum<T, kQueries, kTileCols<T>> of_queries;
    of_queries.Add(of_products, OperandOf(shared.keys), {queries.count, cols, keys.count});
    Publish(of_queries);
    HeadStrip::Load(shared.sums)
        .Put(this->ByQuery(gradients.queries, queries, own_section), keys.first > 0);
  }

  template <class Sum>
  __device__ __forceinline__ void Publish(const Sum& sum) const {
    __syncthreads();
    sum.Store(shared.sums);
    __syncthreads();
  }

  __device__ __forceinline__ void PutByKey(const KeySum& sum, const Matrix& to, Range keys) const {
    Publish(sum);
    for (int row = 0; row < keys.count; row += kStripRows) {
      HeadStrip::Load(shared.sums + row * kSumStride)
          .Put(this->ByKey(to, {keys.first + row, keys.count - row}, own_section), false);
    }
  }

  __device__ __forceinline__ void Run(Range keys) const {
    KeySum of_keys;
    KeySum of_values;
    const int begin = head.causal ? keys.first : 0;
    for (int first = begin; first < head.queries; first += kQueries) {
      const Range queries = RangeFrom(first, head.queries, kQueries);
      Products(queries, keys, first == begin);
      AddQueries(queries, keys, of_keys, of_values);
    }
    PutByKey(of_keys, gradients.keys, keys);
    PutByKey(of_values, gradients.values, keys);
  }

  const AttentionGradients& gradients;
};

template <class T>
__global__ void __launch_bounds__(kTileThreads, kBlocksPerMultiprocessor)
    ForwardKernel(const __grid_constant__ Attention attention) {
  __shared__ Shared<T> shared;
  const ForwardBlock<T> block = {{attention, shared}};
  for (int first = 0; first < block.head.queries; first += kQueries) {
    block.Run(RangeFrom(first, block.head.queries, kQueries));
  }
}

template <class T>
__global__ void __launch_bounds__(kTileThreads, kBlocksPerMultiprocessor)
    BackwardKernel(const __grid_constant__ Attention attention,
                   const __grid_constant__ AttentionGradients gradients) {
  __shared__ Shared<T> shared;
  const BackwardBlock<T> block = {{attention, shared}, gradients};
  for (int first = 0; first < block.head.keys; first += kKeys) {
    block.Run(RangeFrom(first, block.head.keys, kKeys));
  }
}

bool InHalves(const Attention& attention) { return attention.queries.type == ElementType::kHalf; }

int64_t BlockCount(const Attention& attention) {
  const int sections =
      InHalves(attention) ? SectionsOf<Half>(attention) : SectionsOf<float>(attention);
  return int64_t{attention.slice.comment_count} * attention.heads * sections;
}

}  // namespace

void AttendOnGpu(Device& device, const Attention& attention) {
  cuda::Launch(device, InHalves(attention) ? ForwardKernel<Half> : ForwardKernel<float>,
               BlockCount(attention), kTileThreads, attention);
}

void AttendBackwardOnGpu(Device& device, const Attention& attention,
                         const AttentionGradients& gradients) {
  cuda::Launch(device, InHalves(attention) ? BackwardKernel<Half> : BackwardKernel<float>,
               BlockCount(attention), kTileThreads, attention, gradients);
}

}  // namespace hone::commentary
