// Data-parallel training.
#include <set>
#include <utility>

#include "distributed/patterns.h"
#include "plait/creation.h"
#include "plait/manipulation.h"

namespace plait::distributed {

void broadcast_parameters(const Group& group, const nn::State& state, int root) {
  Call::make(group, "broadcast_parameters", [&](Call& call) {
    Description& description = call.description();
    description.add("the root", root);
    description.add("the number of parameters", state.size());
    std::set<const Tensor*> seen;
    std::vector<nn::Parameter> distinct;
    Tensors values;
    for (const auto& [name, parameter] : state) {
      const bool is_new = seen.insert(&*parameter).second;
      description.add("a parameter's name", text("'{}'{}", name, is_new ? "" : " (tied)"));
      description.add_tensor(*parameter, text("'{}'", name));
      if (!is_new) continue;
      distinct.push_back(parameter);
      values.push_back(*parameter);
    }
    call.team().check_rank(call.name(), root);
    call.agree();
    if (group.size() == 1) return;
    values = in_buckets(std::move(values),
                        [&](Tensor x) { return broadcast_from(call, std::move(x), root); });
    if (group.rank() == root) return;
    // A view would keep its whole bucket alive.
    for (std::size_t i = 0; i < distinct.size(); ++i)
      distinct[i].assign(copy(std::move(values[i])));
  });
}

void average_gradients(const Group& group, const std::vector<nn::Parameter>& parameters) {
  Call::make(group, "average_gradients", [&](Call& call) {
    call.description().add("the number of parameters", parameters.size());
    std::vector<std::int32_t> holders;
    for (const nn::Parameter& parameter : parameters) {
      const std::string name = text("parameter {}", holders.size());
      call.description().add_tensor(*parameter, name);
      call.description().add("the state of " + name,
                             parameter->requires_grad() ? "it trained" : "it frozen");
      holders.push_back(parameter->grad().has_value() ? 1 : 0);
    }
    if (group.size() == 1) return;
    holders =
        all_reduced(call, asarray(holders, Options("cpu")), Reduce::sum).to_vector<std::int32_t>();

    std::vector<nn::Parameter> used;
    Tensors gradients;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (holders[i] == 0) continue;
      Tensor gradient = parameters[i]->grad();
      gradients.push_back(gradient.has_value() ? std::move(gradient) : zeros_like(*parameters[i]));
      used.push_back(parameters[i]);
    }
    // So that each bucket's old gradients are freed as its new ones come.
    for (const nn::Parameter& parameter : used) parameter->clear_grad();
    gradients = in_buckets(std::move(gradients),
                           [&](Tensor x) { return all_reduced(call, std::move(x), Reduce::mean); });
    for (std::size_t i = 0; i < used.size(); ++i) used[i]->set_grad(std::move(gradients[i]));
  });
}

}  // namespace plait::distributed
