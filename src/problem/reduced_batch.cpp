#include "src/problem/reduced_batch.hpp"

#include <numeric>

#include "kernels/launch/launch.hpp"

namespace voxfit {
namespace {

void append_rows(const Eigen::MatrixXd& matrix, std::vector<double>& values) {
  for (const double value : matrix.reshaped<Eigen::RowMajor>()) values.push_back(value);
}

std::vector<Phase> phases_of_groups(const Specimen& specimen) {
  std::vector<Phase> phases;
  for (const fem::Terms::Group& group : specimen.terms.groups())
    phases.push_back(specimen.phases[group.first_material]);
  return phases;
}

std::vector<double> log_densities(const std::vector<Phase>& phases) {
  std::vector<double> logarithms(phases.size());
  std::ranges::transform(phases, logarithms.begin(),
                         [](const Phase& phase) { return std::log(phase.density); });
  return logarithms;
}

}  // namespace

std::vector<ReducedBatch::TermShare> ReducedBatch::term_shares(const Problem& problem) {
  const std::vector<kernels::MaterialMap> maps = problem.parameters.maps();
  std::vector<TermShare> shares;
  Index next = 0;
  for (const fem::Terms::Group& group : problem.specimen->terms.groups()) {
    const kernels::MaterialMap& map = maps[problem.specimen->phases[group.first_material].material];
    if (map.has_fixed_poisson()) {
      Material material{};
      material.values[Material::poisson] = map.constants[Material::poisson].low;
      for (const double weight : material.lame_for(1)) shares.push_back({next, weight});
      ++next;
    } else {
      for (Index t = 0; t < group.terms; ++t) shares.push_back({next++, 1});
    }
  }
  return shares;
}

template <class ValueOf>
void ReducedBatch::append_by_term(const ValueOf& value_of, std::vector<double>& values) const {
  const Index first = values.size();
  values.resize(first + terms_);
  for (Index t = 0; t < shares_.size(); ++t)
    values[first + shares_[t].term] += shares_[t].weight * value_of(t);
}

ReducedBatch::ReducedBatch(const ReducedProblem& reduced, kernels::Device& device, const Job& job)
    : device_(&device),
      maps_(device, reduced.problem().parameters.maps()),
      phases_(device, phases_of_groups(*reduced.problem().specimen)),
      log_densities_(device, log_densities(phases_of_groups(*reduced.problem().specimen))),
      shares_(term_shares(reduced.problem())),
      terms_(shares_.back().term + 1) {
  for (const Index l : reduced.loads()) {
    parts_.push_back(upload(reduced, l));
    const kernels::FitModes& kernel = parts_.back().kernel;
    fields_ = std::max(fields_, kernel.solved.scratch_fields());
    if (kernel.solved.modes > 0) work_fields_ = std::max(work_fields_, kernel.work_fields());
  }
  // A CPU is fastest while the scratch stays in its cache, and each thread gets as many blocks.
  const Index threads = device.is_gpu() ? 1 : device.threads();
  const std::size_t useful = device.is_gpu() ? std::size_t{2} << 30 : 2 * least_memory * threads;
  const std::size_t bytes =
      std::min({useful, least_memory + job.spare_memory, device.memory() / 2});
  const std::size_t each = sizeof(double) * (fields_ + work_fields_ + terms_ + 2);
  const Index blocks = std::max<Index>(1, bytes / each / kernels::block_size);
  capacity_ = kernels::block_size * (blocks < threads ? blocks : blocks / threads * threads);
}

/// In the layouts that ReducedMisfit names.
ReducedBatch::Part ReducedBatch::upload(const ReducedProblem& reduced, Index load) const {
  const fem::ReducedModel& model = reduced.model(load);
  const Experiment& own = reduced.problem().experiments[load];
  const Index modes = model.modes();
  // The kernels have the modes last.
  std::vector<Index> order(model.coordinate_count());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 1 + modes, order.end());
  const auto append_terms = [&](Index row, Index column, std::vector<double>& values) {
    append_by_term([&](Index t) { return model.terms()[t](order[row], order[column]); }, values);
  };

  std::vector<double> stiffness;
  for (Index row = 1; row <= model.size(); ++row) {
    for (Index column = 0; column <= row; ++column) append_terms(row, column, stiffness);
  }
  std::vector<double> coupling;
  for (Index column = 1 + model.size(); column < order.size(); ++column) {
    for (Index row = 1; row <= model.size(); ++row) append_terms(row, column, coupling);
  }
  std::vector<double> forces;
  std::vector<double> rows;
  for (Index row = 0; row < order.size(); ++row) {
    forces.push_back(model.forces()(order[row]));
    for (const Index column : order) rows.push_back(reduced.triangle(load)(row, column));
  }

  const auto append_reaction = [&](const MeasuredReaction& reaction, std::vector<double>& values) {
    values.push_back((model.reaction_offset(reaction.row) - reaction.value) / reaction.sigma);
    const Eigen::MatrixXd& terms = model.reaction_terms(reaction.row);
    for (const Index j : order)
      append_by_term([&](Index t) { return terms(j, t) / reaction.sigma; }, values);
  };
  std::vector<double> measured;
  for (const MeasuredReaction& reaction : own.reactions) append_reaction(reaction, measured);
  std::vector<double> reactions;
  for (Index row = 0; row < own.loading.reaction_rows(); ++row)
    append_reaction({row, 0, 1}, reactions);

  Part part{reduced.whitening(load).noise,
            {*device_, stiffness},
            {*device_, forces},
            {*device_, rows},
            {*device_, measured},
            {*device_, reactions},
            {*device_, coupling},
            {*device_, reduced.priors(load)},
            own.loading.reaction_rows()};
  part.kernel = {
      {model.size(), modes, terms_, own.reactions.size(), part.stiffness.data(), part.forces.data(),
       part.rows.data(), part.measured.data(), nullptr, nullptr, nullptr},
      part.coupling.data(),
      part.priors.data(),
      1 / reduced.noise_for_modes(load),
      nullptr};
  return part;
}

template <class Use>
void ReducedBatch::solve_slices(const ea::Batch& batch, const Use& use) {
  const Index slice = std::min(capacity_, kernels::padded(batch.count));
  if (squares_.size() < 2 * slice) {
    scratch_ = {};
    work_ = {};
    scratch_ = {*device_, fields_ * slice};
    work_ = {*device_, work_fields_ * slice};
    squares_ = {*device_, 2 * slice};
    constants_ = {*device_, terms_ * slice};
  }
  for (Index first = 0; first < batch.count; first += slice) {
    const Index count = std::min(slice, batch.count - first);
    for_each(*device_, kernels::padded(count),
             kernels::DecodeMaterials{maps_.data(), phases_.data(), log_densities_.data(),
                                      phases_.size(), terms_, batch.genes + first, batch.stride,
                                      count, constants_.data()});
    for (Index k = 0; k < parts_.size(); ++k) {
      kernels::FitModes modes = parts_[k].kernel;
      kernels::ReducedMisfit& misfit = modes.solved;
      misfit.constants = constants_.data();
      misfit.scratch = scratch_.data();
      misfit.squares = squares_.data();
      modes.work = work_.data();
      for_each(*device_, kernels::padded(count), misfit);
      if (misfit.modes > 0) for_each(*device_, kernels::padded(count), modes);
      use(k, misfit, first, count);
    }
  }
}

void ReducedBatch::evaluate(const ea::Batch& batch) {
  solve_slices(batch,
               [&](Index k, const kernels::ReducedMisfit& /*solved*/, Index first, Index count) {
                 const Index objective = batch.objectives > 1 ? k : 0;
                 for_each(*device_, count,
                          kernels::AddMisfit{parts_[k].noise, squares_.data(), k == objective,
                                             batch.fitness + objective * batch.stride + first});
               });
}

Responses ReducedBatch::responses(const Eigen::MatrixXd& genes) {
  std::vector<Index> first_rows{0};
  for (const Part& part : parts_) first_rows.push_back(first_rows.back() + 1 + part.reaction_count);
  const Index count = genes.cols();
  const Index stride = kernels::padded(count);
  std::vector<double> by_gene;
  append_rows(genes, by_gene);
  const kernels::Buffer<double> on_device(*device_, by_gene);
  kernels::Buffer<double> rows(*device_, first_rows.back() * stride);

  solve_slices(
      {count, static_cast<Index>(genes.rows()), count, on_device.data(), nullptr},
      [&](Index k, kernels::ReducedMisfit solved, Index first, Index length) {
        double* own = rows.data() + first_rows[k] * stride + first;
        for_each(*device_, length, kernels::AddMisfit{parts_[k].noise, squares_.data(), true, own});
        solved.reactions = parts_[k].reactions.data();
        solved.reaction_count = parts_[k].reaction_count;
        for_each(*device_, kernels::padded(length),
                 kernels::ReducedReactions{solved, stride, own + stride});
      });
  return Eigen::MatrixXd::Map(rows.download().data(), stride, first_rows.back())
      .topRows(count)
      .transpose();
}

}  // namespace voxfit
