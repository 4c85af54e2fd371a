#include "tasks/designs.h"

#include "commentary/architecture.h"
#include "nnue/initialize.h"
#include "policy/architecture.h"
#include "speech/initialize.h"
#include "speech/model_tensors.h"

namespace hone {
namespace {

class NnueDesign : public Design {
 public:
  explicit NnueDesign(OptionSet& options) { net_.Register(options); }

  Model NewModel(const OptionSet& options, uint64_t seed) override {
    net_.Finish(options);
    return nnue::NewModel(net_, seed);
  }

 private:
  nnue::Architecture net_;
};

class PolicyDesign : public Design {
 public:
  explicit PolicyDesign(OptionSet& options) { net_.Register(options); }

  Model NewModel(const OptionSet& /*options*/, uint64_t seed) override {
    return policy::NewModel(net_, seed);
  }

 private:
  policy::Architecture net_;
};

class CommentaryDesign : public Design {
 public:
  explicit CommentaryDesign(OptionSet& options) { net_.Register(options); }

  Model NewModel(const OptionSet& /*options*/, uint64_t seed) override {
    return commentary::NewModel(net_, seed);
  }
  std::vector<std::string> Inputs() const override { return net_.Inputs(); }

 private:
  commentary::Architecture net_;
};

template <speech::Architecture::Family kFamily>
class SpeechDesign : public Design {
 public:
  explicit SpeechDesign(OptionSet& options) { net_.Register(options); }

  Model NewModel(const OptionSet& options, uint64_t seed) override {
    net_.Finish(options);
    return speech::ToTensors(speech::NewModel(net_, seed));
  }
  std::vector<std::string> Inputs() const override {
    return {net_.transition_model, net_.lda_matrix};
  }

 private:
  speech::Architecture net_{kFamily};
};

template <class Chosen>
std::unique_ptr<Design> Make(OptionSet& options) {
  return std::make_unique<Chosen>(options);
}

}  // namespace

DesignOptions::DesignOptions(Tool& tool) : make_(Make<NnueDesign>) {
  using enum speech::Architecture::Family;
  tool.options().AddChoice("kind", &make_,
                           {{"nnue", Make<NnueDesign>},
                            {"policy", Make<PolicyDesign>},
                            {"commentary", Make<CommentaryDesign>},
                            {"tdnn", Make<SpeechDesign<kTdnn>>},
                            {"tdnnf", Make<SpeechDesign<kTdnnf>>}},
                           "The kind of model, which decides the other options");
  tool.PeekOptions();
  design_ = make_(tool.options());
}

}  // namespace hone
