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

}  // namespace hone::kge
