// Kaldi's tables and objects, in text and in binary.

#include <array>

#include "fuzz/target.h"
#include "io/table_reader.h"
#include "kaldi/example_edit.h"
#include "kaldi/example_merge.h"
#include "speech/model_tensors.h"

namespace hone::fuzz {
namespace {

using namespace kaldi;

template <class Object>
struct Codec {
  Object (*read)(KaldiReader&);
  void (*write)(KaldiWriter&, const Object&);

  Object Parse(const std::string& bytes) const {
    Input input("input", bytes);
    KaldiReader reader(input, "key");
    return read(reader);
  }

  std::string Print(const Object& object, bool binary) const {
    return Written([&](Output& output) {
      KaldiWriter writer(output, binary);
      write(writer, object);
    });
  }

  Seeds InBothForms(const std::vector<std::string>& texts) const {
    Seeds seeds = texts;
    for (const std::string& text : texts) seeds.push_back(Print(Parse(text), true));
    return seeds;
  }

  Object ParseAndWriteBack(const std::string& bytes) const {
    Object object = Parse(bytes);
    RequireSuccess([&] {
      Print(object, false);
      const std::string binary = Print(object, true);
      Require(Print(Parse(binary), true).size() == binary.size(), "an object reads back");
    });
    return object;
  }
};

constexpr Codec<AnyMatrix> kMatrix = {ReadAnyMatrix, [](KaldiWriter& writer, const AnyMatrix& it) {
                                        writer.Mark();
                                        WriteAnyMatrix(writer, it);
                                      }};
constexpr Codec<TransitionModel> kTransitions = {
    TransitionModel::Read, [](KaldiWriter& writer, const TransitionModel& it) {
      writer.Mark();
      it.Write(writer);
    }};
constexpr Codec<Lattice> kLattice = {ReadLattice, WriteLattice};
constexpr Codec<Example> kExample = {ReadExample, WriteExample};

constexpr const char* kDenseText = " [\n 1 2.5\n -3 4e2\n 0 1 ]\n";

Seeds MatrixSeeds() {
  using enum CompressedMatrix::Form;
  Seeds seeds = kMatrix.InBothForms({kDenseText, "rows=2 dim=5 [ 1 0.5 4 0.5 ] dim=5 [ ] \n"});
  for (const auto form : {kColumnKnots, kTwoBytes, kOneByte}) {
    seeds.push_back(kMatrix.Print(Compress(ToDense(kMatrix.Parse(kDenseText)), form), true));
  }
  return seeds;
}

void RunMatrix(const std::string& bytes) {
  const AnyMatrix matrix = kMatrix.ParseAndWriteBack(bytes);
  if (RowsOf(matrix) > 0 && !std::holds_alternative<SparseMatrix>(matrix)) {
    Compress(ToDense(matrix));
  }
}

template <auto kRead>
void ReadTable(const std::string& path) {
  for (TableReader reader("ark,p:" + path, kRead); reader.Next();) continue;
}

Seeds ArchiveSeeds() {
  const Seeds matrices = MatrixSeeds();
  return {"a " + matrices[0] + "b " + matrices[2] + "c " + matrices[4], "a [ 1 2 ]\nb [ ]\n",
          "a 1 2 3\nb\nc 4\n"};
}

void RunArchive(const std::string& bytes) {
  const std::string path = AsFile(bytes);
  for (const auto read : {ReadTable<ReadMatrix>, ReadTable<ReadVector>, ReadTable<ReadWords>}) {
    read(path);
  }
  TableLookup lookup("ark,s,cs,p:" + path, ReadMatrix);
  for (const char* key : {"a", "b", "c"}) lookup.Find(key);
}

Seeds ScriptSeeds() { return {"a :2\nb :2[0:1]\nc :2[:,1:1]\nd :2[1:4,0:0]\n"}; }

// A real script names any file or command. Here a line gives what follows one archive's name.
void RunScript(const std::string& bytes) {
  static const std::string kArchive = AsFile(std::string("a ") + kDenseText, "matrices");
  Input script("input", bytes);
  PlaceReader places({}, ReadMatrix);
  for (std::string key, place; ReadScriptLine(script, key, place);) {
    if (place.find_first_of("/|") == place.npos) places.Read(key, kArchive + place);
  }
}

Seeds SpecifierSeeds() { return {"ark,t,p:a", "scp:b", "ark,scp,f:a,b"}; }

// Neither opens what it names.
void RunSpecifier(const std::string& bytes) {
  if (bytes.find("ark,scp") == bytes.npos) ReadSpecifier::Parse(bytes);
  WriteSpecifier::Parse(bytes);
}

constexpr const char* kTransitionsText = R"(<TransitionModel> <Topology>
<TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> 2 1 0 0 2 0 1 </Triples>
<LogProbs> [ 0 -0.3 -1.4 -0.3 -1.4 ] </LogProbs> </TransitionModel>
)";

Seeds TransitionSeeds() {
  return kTransitions.InBothForms({kTransitionsText, R"(<TransitionModel> <Topology>
<TopologyEntry> <ForPhones> 3 </ForPhones>
<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 1 </State> </TopologyEntry>
</Topology> <Tuples> 1 3 0 0 1 </Tuples> <LogProbs> [ 0 0 ] </LogProbs> </TransitionModel>
)"});
}

void RunTransitions(const std::string& bytes) {
  const TransitionModel model = kTransitions.ParseAndWriteBack(bytes);
  for (int id = 1; id <= model.transition_ids(); ++id) {
    Require(model.PdfOf(id) >= 0 && model.PdfOf(id) < model.pdf_count(), "a pdf is in range");
  }
}

constexpr const char* kLatticeText = "\n0 1 1 5 0.5,2\n0 1 3 0\n1 2 0 0\n2 3 2 0 1,1\n3 0,1\n\n";

// Nothing else writes the compact kind: one state, whose final weight has two transition-ids.
std::string CompactLattice() {
  const std::string plain = kLattice.Print(kLattice.Parse("\n0 1,2\n\n"), true);
  const size_t name = plain.find("lattice4");
  return Written([&](Output& output) {
    KaldiWriter writer(output, true);
    output.Write(plain.substr(0, name - sizeof(int32_t)));
    writer.Bare(int32_t{16});
    output.Write("compactlattice44" + plain.substr(name + 8, plain.size() - name - 16));
    writer.Bare(std::array<int32_t, 5>{2, 7, 8, 0, 0});
  });
}

Seeds LatticeSeeds() {
  Seeds seeds = kLattice.InBothForms({kLatticeText, "\n4 2 7 1,2,3_4_4\n2 0,0,5\n\n"});
  seeds.push_back(CompactLattice());
  return seeds;
}

void RunLattice(const std::string& bytes) {
  Lattice lattice = kLattice.ParseAndWriteBack(bytes);
  if (SortTopologically(lattice) && lattice.start >= 0) {
    Concatenate(std::array<const Lattice*, 2>{&lattice, &lattice});
  }
}

Seeds ExampleSeeds() {
  const std::string frames = "<I1V> 2 <I1> 0 0 0 <I1> 0 3 0 ";
  const std::string input = "<NnetIo> input <I1V> 3 <I1> 0 -1 0 <I1> 0 0 0 <I1> 0 3 0 " +
                            std::string(kDenseText) + "</NnetIo> ";
  Seeds seeds = kExample.InBothForms(
      {"<Nnet3Eg> <NumIo> 2 " + input + "<NnetIo> output " + frames +
           "rows=2 dim=5 [ 1 1 ] dim=5 [ 4 1 ] </NnetIo> </Nnet3Eg> ",
       "<Nnet3DiscriminativeEg> <NumInputs> 1 " + input +
           "<NumOutputs> 1 <NnetDiscriminativeSup> output " + frames +
           "<DiscriminativeSupervision> <Weight> 1 <NumSequences> 1 <FramesPerSeq> 2 "
           "<NumAli> [ 1 2 ] <DenLat> " +
           kLatticeText +
           "</DiscriminativeSupervision> <DW> [ 1 0 ] </NnetDiscriminativeSup> "
           "</Nnet3DiscriminativeEg> "});
  const Example example = kExample.Parse(seeds[1]);
  seeds.push_back(kExample.Print(Merge({example, example}, true), true));
  return seeds;
}

void RunExample(const std::string& bytes) {
  Example example = kExample.ParseAndWriteBack(bytes);
  RequireSuccess([&] { CheckExample(Merge({example, example}, false)); });
  ShiftFrames(example, kLargestFrameShift);
  if (example.supervision.empty()) std::ignore = SelectFrames(example, {{}, 0, 0});
}

constexpr const char* kNetworkText = R"(<Nnet3>
input-node name=input dim=2
input-node name=ivector dim=1
dim-range-node name=half input-node=input dim-offset=1 dim=1
component-node name=a component=a input=Append(Round(half, 2), ReplaceIndex(ivector, t, 0))
component-node name=b component=b input=Sum(Scale(0.5, a), IfDefined(Offset(input, -2)))
component-node name=c component=c input=Failover(b, Const(1, 2))
component-node name=d component=d input=Switch(c, b)
output-node name=output input=d objective=quadratic

<NumComponents> 10
<ComponentName> a <TdnnComponent> <MaxChange> 0.75 <LearningRate> 0.001 <TimeOffsets> [ -1 3 ]
<LinearParams> [ 1 2 3 4 ; 5 6 7 8 ] <BiasParams> [ 0.5 0.25 ] <OrthonormalConstraint> 0
<UseNaturalGradient> T <NumSamplesHistory> 2000 <AlphaInOut> 4 3 <RankInOut> 2 1 </TdnnComponent>
<ComponentName> b <RectifiedLinearComponent> <Dim> 2 <ValueAvg> [ 1 1 ] <DerivAvg> [ ] <Count> 3
</RectifiedLinearComponent>
<ComponentName> c <BatchNormComponent> <Dim> 2 <BlockDim> 1 <Epsilon> 0.001 <TargetRms> 1
<TestMode> F <Count> 10 <StatsMean> [ 0.125 ] <StatsVar> [ 2 ] </BatchNormComponent>
<ComponentName> d <NaturalGradientAffineComponent> <LearningRateFactor> 2 <LearningRate> 0.1
<LinearParams> [ 1 2 ; 3 4 ] <BiasParams> [ 0 0 ] <RankIn> 2 <RankOut> 2 <UpdatePeriod> 4
<NumSamplesHistory> 2000 <Alpha> 4 </NaturalGradientAffineComponent>
<ComponentName> e <LinearComponent> <LearningRate> 0.1 <Params> [ 1 ] <UseNaturalGradient> F
<RankInOut> 1 1 <Alpha> 4 <NumSamplesHistory> 9 <UpdatePeriod> 4 </LinearComponent>
<ComponentName> f <NormalizeComponent> <InputDim> 4 <BlockDim> 2 <TargetRms> 1 <AddLogStddev> T
</NormalizeComponent>
<ComponentName> g <GeneralDropoutComponent> <Dim> 2 <BlockDim> 2 <TimePeriod> 0
<DropoutProportion> 0.1 <Continuous> </GeneralDropoutComponent>
<ComponentName> h <FixedScaleComponent> <Scales> [ 1 2 ] </FixedScaleComponent>
<ComponentName> i <FixedAffineComponent> <LinearParams> [ 1 ] <BiasParams> [ 0 ]
</FixedAffineComponent>
<ComponentName> j <NoOpComponent> <Dim> 2 <BackpropScale> 1 </NoOpComponent>
</Nnet3> )";

AcousticModel ParseModel(const std::string& bytes) {
  Input input("input", bytes);
  return ReadAcousticModel(input);
}

std::string PrintModel(AcousticModel model, bool binary) {
  model.binary = binary;
  return Written([&](Output& output) { WriteAcousticModel(model, output); });
}

Seeds ModelSeeds() {
  const std::string mdl = std::string(kTransitionsText) + kNetworkText +
                          "<LeftContext> 0 <RightContext> 0 <Priors> [ 0.5 0.5 ]\n";
  return {kNetworkText, mdl, PrintModel(ParseModel(mdl), true)};
}

void RunModel(const std::string& bytes) {
  const AcousticModel model = ParseModel(bytes);
  RequireSuccess([&] {
    Require(ParseModel(PrintModel(model, true)).network == model.network, "a network reads back");
    speech::FromTensors(speech::ToTensors(model));
  });
}

Seeds CheckpointSeeds() {
  const Model model = speech::ToTensors(ParseModel(ModelSeeds()[1]));
  return {TakeApart(Written([&](Output& output) { WriteModel(model, output); }))};
}

void RunCheckpoint(const std::string& bytes) {
  PrintModel(speech::FromTensors(ReadModel(AsFile(Assemble(bytes)))), true);
}

}  // namespace

Targets KaldiTargets() {
  return {{"matrix", {MatrixSeeds, RunMatrix}},
          {"ark", {ArchiveSeeds, RunArchive}},
          {"scp", {ScriptSeeds, RunScript}},
          {"specifier", {SpecifierSeeds, RunSpecifier}},
          {"transition-model", {TransitionSeeds, RunTransitions}},
          {"lattice", {LatticeSeeds, RunLattice}},
          {"example", {ExampleSeeds, RunExample}},
          {"nnet3", {ModelSeeds, RunModel}},
          {"nnet3-tensors", {CheckpointSeeds, RunCheckpoint}}};
}

}  // namespace hone::fuzz
