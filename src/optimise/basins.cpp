#include "src/optimise/basins.hpp"

#include <algorithm>

#include "src/base/statistics.hpp"
#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

constexpr Index sample_count = 256;
/// Points are in different regions when some gene differs by more than this.
constexpr double far = 0.2;
/// Each costs a polish and perhaps a solve, and in many dimensions no number would cover the
/// ranges.
constexpr Index most_scouts = 8;

bool is_distant(const Genes& genes, const std::vector<Genes>& others, double distance) {
  return std::all_of(others.begin(), others.end(), [&](const Genes& other) {
    return (genes - other).lpNorm<Eigen::Infinity>() > distance;
  });
}

/// Spread over the ranges, the best first. All can be solved.
std::vector<Genes> rated_samples(const Surrogate& surrogate) {
  const Eigen::MatrixXd points = sobol_points(surrogate.gene_count(), 0, sample_count);
  std::vector<std::pair<double, Index>> order;
  std::vector<double> deviances(sample_count, HUGE_VAL);
  const auto rate = [&] {
    for (Index i = 0; i < sample_count && !surrogate.job().interrupted(); ++i)
      deviances[i] = surrogate.deviance(points.col(i));
  };
  surrogate.job().once_if(surrogate.has_many_genes(), surrogate.state(), rate, deviances);
  order.reserve(sample_count);
  for (Index i = 0; i < sample_count; ++i)
    order.emplace_back(std::isnan(deviances[i]) ? HUGE_VAL : deviances[i], i);
  std::ranges::sort(order);
  std::vector<Genes> samples;
  samples.reserve(order.size());
  for (const auto& [deviance, i] : order) {
    if (deviance < HUGE_VAL) samples.emplace_back(points.col(i));
  }
  if (samples.empty()) samples.push_back(surrogate.middle());
  return samples;
}

/// The most promising first.
std::vector<Genes> distant_rivals(const Surrogate& surrogate, const std::vector<Genes>& solved,
                                  Index count) {
  const std::vector<Genes> samples = rated_samples(surrogate);
  std::vector<Genes> taken = solved;
  std::vector<Genes> rivals;
  for (Index i = 0; i < samples.size() / 2 && rivals.size() < count; ++i) {
    if (!is_distant(samples[i], taken, far)) continue;
    const Genes rival = polish(surrogate, samples[i], far / 2);
    if (!is_distant(rival, taken, far)) continue;
    taken.push_back(rival);
    rivals.push_back(rival);
  }
  return rivals;
}

}  // namespace

void scout(const Surrogate& surrogate, Enrichment& enrichment, const Genes& incumbent,
           const std::vector<Genes>& solved) {
  const Index count = std::min(2 + surrogate.gene_count() / 2, most_scouts);
  for (const Genes& rival : distant_rivals(surrogate, solved, count)) {
    if (surrogate.job().interrupted()) return;
    const auto lead = [&] {
      return surrogate.chi(rival, incumbent) - surrogate.chi(incumbent, incumbent);
    };
    // The solve corrects the lead too, so the error must be less than what is left of it.
    const double error = lead() / 2;
    if (error > 0) enrichment.bound_chi(rival, error);
    if (!(error > 0 && error < lead())) enrichment.solve_at(rival, Effort::scouting);
  }
}

std::vector<Genes> local_minima(const Surrogate& surrogate, Index starts) {
  const std::vector<Genes> samples = rated_samples(surrogate);
  std::vector<Genes> tried;
  std::vector<Genes> minima;
  for (Index i = 0; i < samples.size() && tried.size() < starts; ++i) {
    if (!is_distant(samples[i], tried, far / 2)) continue;
    tried.push_back(samples[i]);
    const Genes minimum = polish(surrogate, samples[i]);
    if (is_distant(minimum, minima, far / 4)) minima.push_back(minimum);
  }
  return minima;
}

}  // namespace voxfit
