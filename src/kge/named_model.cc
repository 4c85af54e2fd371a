#include "kge/named_model.h"

namespace hone::kge {

NamedModel NamedModel::Read(const std::string& name) {
  Model model = ReadModel(name);
  const Architecture net = Architecture::FromHeader(model.header, model.source);
  Graph graph = AttachedGraph(model);
  model.CheckFits(net.MakeLayout());
  if (graph.entity_count() != net.entity_count || graph.relation_count() != net.relation_count) {
    Fail("{}: expected the names of {} entities and {} relations, found {} and {}", model.source,
         net.entity_count, net.relation_count, graph.entity_count(), graph.relation_count());
  }
  return {std::move(model), net, std::move(graph)};
}

Parameters NamedModel::MoveWeightsTo(Device& device) {
  Parameters parameters(device, {});
  parameters.layout = net.MakeLayout();
  std::erase_if(model.tensors,
                [&](const Tensor& tensor) { return !parameters.layout.Find(tensor.name); });
  parameters.weights = Buffer<float>(device, parameters.layout.size());
  for (const Tensor& tensor : model.tensors) {
    device.Upload(parameters.Weights(tensor.name).data, tensor.bytes.data(), tensor.bytes.size());
  }
  model.tensors.clear();
  return parameters;
}

}  // namespace hone::kge
