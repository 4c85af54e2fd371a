#include "nnue/bullet_file.h"

#include <cmath>

#include "chess/notation.h"
#include "nnue/engine_eval.h"
#include "nnue/engine_file.h"
#include "support/random_nets.h"
#include "support/stockfish.h"

namespace hone::nnue {
namespace {

using testing::ParseArchitecture;
using testing::RandomNet;

// An engine written from the published formulas, which shares nothing with the library: it reads
// the bytes in order, and computes its own feature indices.
class PlainEngine {
 public:
  PlainEngine(const Architecture& net, std::string_view bytes, bool transposed)
      : net_(net), unread_(bytes), transposed_(transposed) {
    features_ = Take<int16_t>(768 * net.king_bucket_count() * net.width);
    feature_bias_ = Take<int16_t>(net.width);
    int inputs = net.activation == Activation::kPairwise ? net.width : 2 * net.width;
    for (size_t i = 0; i <= net.hidden.size(); ++i) {
      const int outputs = i < net.hidden.size() ? net.hidden[i] : 1;
      const int rows = outputs * net.output_buckets;
      if (net.hidden.empty()) {
        layers_.push_back({Take<int16_t>(rows * inputs), Take<int16_t>(rows)});
      } else {
        layers_.push_back(
            {i == 0 ? Take<int8_t>(rows * inputs) : Take<float>(rows * inputs), Take<float>(rows)});
      }
      inputs = outputs;
    }
  }

  std::string_view unread() const { return unread_; }

  double Score(const chess::Position& position) const {
    std::vector<double> values;
    Activate(position, position.side_to_move(), values);
    Activate(position, chess::Opponent(position.side_to_move()), values);
    const int bucket = (position.PieceCount() - 2) / int(std::ceil(32.0 / net_.output_buckets));
    const int extra = net_.activation == Activation::kCrelu ? 1 : net_.qa;
    if (net_.hidden.empty()) {
      const auto sum = static_cast<int32_t>(int64_t(Dot(layers_[0], bucket, values)));
      const int64_t total = sum / extra + int64_t(layers_[0].bias[bucket]);
      const int score = static_cast<int32_t>(total * net_.eval_scale) / (net_.qa * net_.qb);
      return score;
    }
    for (const Layer& layer : layers_) {
      const double one = &layer == &layers_.front() ? extra * net_.qa * net_.qb : 1;
      std::vector<double> next(layer.bias.size() / net_.output_buckets);
      for (size_t i = 0; i < next.size(); ++i) {
        const size_t row = bucket * next.size() + i;
        next[i] = Dot(layer, row, values) / one + layer.bias[row];
        if (&layer == &layers_.back()) break;
        const int power = net_.hidden_activation == Activation::kScrelu ? 2 : 1;
        next[i] = std::pow(std::clamp(next[i], 0.0, 1.0), power);
      }
      values = next;
    }
    return values[0] * net_.eval_scale;
  }

 private:
  struct Layer {
    std::vector<double> weight;
    std::vector<double> bias;
  };

  template <class T>
  std::vector<double> Take(size_t count) {
    std::vector<T> values(count);
    unread_.copy(reinterpret_cast<char*>(values.data()), count * sizeof(T));
    unread_ = unread_.substr(count * sizeof(T));
    return {values.begin(), values.end()};
  }

  double Dot(const Layer& layer, size_t row, const std::vector<double>& values) const {
    double sum = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      sum += values[i] *
             layer.weight[transposed_ ? row * values.size() + i : i * layer.bias.size() + row];
    }
    return sum;
  }

  void Activate(const chess::Position& position, chess::Color viewer,
                std::vector<double>& values) const {
    int flip = viewer == chess::kBlack ? 56 : 0;
    if (net_.mirror && position.KingSquare(viewer) % 8 >= 4) flip ^= 7;
    const int king = position.KingSquare(viewer) ^ flip;
    const int entry = net_.mirror ? king / 8 * 4 + king % 8 : king;
    const int bank = net_.king_buckets.empty() ? 0 : net_.king_buckets[entry];
    std::vector<double> sums = feature_bias_;
    for (int i = 0; i < 64; ++i) {
      const auto square = static_cast<chess::Square>(i);
      if (position.TypeAt(square) == chess::kNoPiece) continue;
      const bool is_own = (position.Pieces(viewer) & chess::Bit(square)) != 0;
      const int row = 768 * bank + (is_own ? 0 : 384) + 64 * position.TypeAt(square) + (i ^ flip);
      for (int j = 0; j < net_.width; ++j) sums[j] += features_[row * net_.width + j];
    }
    for (double& sum : sums) sum = std::clamp<int>(static_cast<int16_t>(int(sum)), 0, net_.qa);
    const int half = net_.activation == Activation::kPairwise ? net_.width / 2 : 0;
    for (int j = 0; j < net_.width - half; ++j) {
      values.push_back(net_.activation == Activation::kCrelu ? sums[j] : sums[j] * sums[j + half]);
    }
  }

  Architecture net_;
  std::string_view unread_;
  bool transposed_;
  std::vector<double> features_;
  std::vector<double> feature_bias_;
  std::vector<Layer> layers_;
};

std::string Buckets(int entries, int count) {
  std::string option = " --king-buckets=";
  for (int i = 0; i < entries; ++i) option += std::to_string(i * 7 % count) + ":";
  return option;
}

const std::vector<std::string> kShapes = {
    "--width=1",
    "--width=16",
    "--width=131 --output-buckets=3 --activation=crelu --qa=181 --qb=50 --eval-scale=173",
    "--width=258 --output-buckets=32 --activation=pairwise --mirror",
    "--width=33 --output-buckets=8 --factorizer --mirror" + Buckets(32, 5),
    "--width=7 --hidden=5 --activation=crelu --output-buckets=5" + Buckets(64, 3),
    "--width=70 --hidden=3:130:2 --hidden-activation=crelu --output-buckets=2",
    "--width=50 --hidden=16:32 --activation=pairwise --output-buckets=8 --factorizer --mirror" +
        Buckets(32, 4)};

void ExpectPlainScores(const EngineNet& net, bool transposed) {
  const PlainEngine plain(net.architecture, net.bytes, transposed);
  EXPECT_EQ(net.bytes.size() % 64, 0);
  EXPECT_LT(plain.unread().size(), 64);
  EXPECT_TRUE(fmt::format("{0}{0}{0}{0}", "bulletbulletbullet").starts_with(plain.unread()));
  const EngineEvaluator evaluator(net);
  for (const std::string& fen : testing::RandomFens(60, 1)) {
    const chess::Position position = chess::ParseFen(fen).position;
    // Hidden layers are float32, and their score is truncated.
    const double tolerance = net.architecture.hidden.empty() ? 0 : 1.01;
    ASSERT_NEAR(evaluator.Evaluate(position).score, plain.Score(position), tolerance) << fen;
  }
}

TEST(BulletFile, ScoresAreThoseOfAPlainEngineInEitherOrder) {
  for (const std::string& shape : kShapes) {
    SCOPED_TRACE(shape);
    const Model model = RandomNet(ParseArchitecture(shape), 1);
    std::vector<int> scores;
    for (const bool transpose : {true, false}) {
      const EngineNet net = ExportNet(model, {.transpose = transpose});
      ExpectPlainScores(net, transpose);
      scores.push_back(EngineEvaluator(net).Evaluate(chess::Position::Start()).score);
    }
    EXPECT_EQ(scores[0], scores[1]);
  }
}

TEST(BulletFile, SumsWrapAroundAsInAnEngine) {
  Model model = RandomNet(ParseArchitecture("--width=200"), 2);
  for (float& weight : model["features.weight"]) weight *= 800;
  for (float& weight : model["dense1.weight"]) weight *= 3000;
  ExpectPlainScores(ExportNet(model, {}), true);
}

TEST(BulletFile, ImportAndExportGiveTheSameBytesWithEitherRounding) {
  const testing::TempDir folder;
  for (const std::string& shape : kShapes) {
    SCOPED_TRACE(shape);
    const Architecture net = ParseArchitecture(shape);
    for (const bool transpose : {true, false}) {
      const std::string bytes = ExportNet(RandomNet(net, 3), {.transpose = transpose}).bytes;
      testing::WriteFile(folder / "net", bytes);
      const Model model =
          ImportNet(ReadBulletFile(File::OpenForReading(folder / "net"), net, transpose));
      for (const Rounding rounding : {Rounding::kNearest, Rounding::kTruncate}) {
        EXPECT_TRUE(ExportNet(model, {.transpose = transpose, .rounding = rounding}).bytes ==
                    bytes);
      }
    }
  }
}

TEST(BulletFile, ChecksSizePaddingAndFloats) {
  const testing::TempDir folder;
  const Architecture net = ParseArchitecture("--width=1 --hidden=1");
  const std::string bytes = ExportNet(RandomNet(net, 4), {}).bytes;
  const auto read = [&](const std::string& content) {
    testing::WriteFile(folder / "net", content);
    return ReadBulletFile(File::OpenForReading(folder / "net"), net, true);
  };
  const std::string arrays = bytes.substr(0, 2 * 769 + 2 + 3 * 4);
  EXPECT_EQ(read(arrays).bytes, arrays);
  EXPECT_EQ(read(arrays + std::string(48, '\0')).bytes.size(), 1600);
  EXPECT_FAILS(read(arrays + std::string(48, 'x')), "offset 1552: expected padding");
  EXPECT_FAILS(read(bytes + "x"), "offset 1600: expected 1600 bytes");
  EXPECT_FAILS(read(""), "offset 0: expected 1600 bytes for this architecture, found 0");
  EXPECT_FAILS(read(arrays.substr(0, 1548) + "\xff\xff\xff\xff"),
               "offset 1548: expected a finite weight of dense2.bias");
}

}  // namespace
}  // namespace hone::nnue
