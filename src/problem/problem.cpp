#include "src/problem/problem.hpp"

namespace voxfit {

std::vector<Index> Problem::measured() const {
  std::vector<Index> numbers;
  for (Index e = 0; e < experiments.size(); ++e) {
    if (experiments[e].is_measured()) numbers.push_back(e);
  }
  return numbers;
}

bool Problem::knows_a_force() const {
  return std::ranges::any_of(experiments, &Experiment::knows_a_force);
}

bool Problem::scale_is_open() const { return parameters.has_every_modulus() && !knows_a_force(); }

Problem Problem::on(const SharedSpecimen& other) const {
  Problem moved = *this;
  moved.specimen = other;
  for (Experiment& experiment : moved.experiments) experiment.specimen = other;
  return moved;
}

}  // namespace voxfit
