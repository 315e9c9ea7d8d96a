#include "src/fit/scout.hpp"

#include <algorithm>
#include <boost/random/sobol.hpp>
#include <boost/random/uniform_01.hpp>

#include "src/fit/polish.hpp"

namespace voxfit {
namespace {

constexpr Index sample_count = 256;
/// In the gene that differs most.
constexpr double far = 0.2;

bool is_distant(const Genes& genes, const std::vector<Genes>& others, double distance) {
  return std::all_of(others.begin(), others.end(), [&](const Genes& other) {
    return (genes - other).lpNorm<Eigen::Infinity>() > distance;
  });
}

}  // namespace

std::vector<Genes> distant_rivals(const Surrogate& surrogate, const std::vector<Genes>& solved,
                                  Index count) {
  using Rated = std::pair<double, Genes>;
  const auto rate = [&](const Genes& genes) {
    const double deviance = surrogate.deviance(genes);
    return Rated{std::isnan(deviance) ? HUGE_VAL : deviance, genes};
  };
  const auto better = [](const Rated& a, const Rated& b) { return a.first < b.first; };

  boost::random::sobol sequence(solved[0].size());
  std::vector<Rated> samples;
  for (Index i = 0; i < sample_count; ++i) {
    Genes genes(solved[0].size());
    for (double& gene : genes) gene = boost::random::uniform_01<double>()(sequence);
    samples.push_back(rate(genes));
  }
  std::stable_sort(samples.begin(), samples.end(), better);

  std::vector<Genes> taken = solved;
  std::vector<Genes> rivals;
  for (Index i = 0; i < samples.size() / 2 && rivals.size() < count; ++i) {
    if (!is_distant(samples[i].second, taken, far)) continue;
    const Genes rival = polish(surrogate.least_squares(), samples[i].second, far / 2);
    if (!is_distant(rival, taken, far)) continue;
    taken.push_back(rival);
    rivals.push_back(rival);
  }
  return rivals;
}

void scout(const Surrogate& surrogate, Enrichment& enrichment, const Trial& best) {
  const Index count = 2 + best.genes.size() / 2;
  for (const Genes& rival : distant_rivals(surrogate, enrichment.solved(), count)) {
    const double lead = surrogate.chi(rival, best.genes) - surrogate.chi(best.genes, best.genes);
    if (!(enrichment.doubt_at(rival, best) < lead))
      enrichment.solve_at(rival, Enrichment::Effort::scouting);
  }
}

}  // namespace voxfit
