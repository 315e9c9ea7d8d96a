#include "ea/chains.hpp"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <numeric>

#include "kernels/launch/launch.hpp"

namespace voxfit::ea {
namespace {

/// R-hat splits each chain in two, and needs some states of each half.
constexpr Index least_records = 32;
/// The most moves for each gene between two recorded states.
constexpr Index longest_thinning = 64;
/// Sampling ends below this R-hat, which leaves a margin to `most_r_hat`.
constexpr double wanted_r_hat = 1.02;
/// A step of tempering keeps this share of the effective sample, so that resampling loses no basin.
constexpr double least_effective_share = 0.6;
/// Tempering gives up after this many steps, which R-hat then shows.
constexpr int most_stages = 2000;

/// Chains whose density is exp(-sharpness * deviance / 2). The sharpness is an inverse temperature.
class Chains {
 public:
  Chains(kernels::Device& device, const Objective& objective, Index gene_count, std::uint64_t seed)
      : device_(&device),
        objective_(&objective),
        gene_count_(gene_count),
        count_(std::max<Index>(512, 32 * gene_count)),
        draws_{seed, 0},
        genes_(device, count_ * gene_count),
        deviance_(device, count_),
        proposed_genes_(device, genes_.size() / 2),
        proposed_deviance_(device, count_ / 2) {
    std::vector<double> genes(genes_.size());
    for (Index i = 0; i < genes.size(); ++i)
      genes[i] = draws_.uniform(kernels::Draws::start, i % count_, i / count_)[0];
    genes_.upload(genes);
    objective({count_, gene_count, count_, genes_.data(), deviance_.data()});
  }

  Index count() const { return count_; }
  Index evaluations() const { return count_ * (1 + draws_.generation); }
  double sharpness() const { return sharpness_; }
  /// Gene j of chain i is at j * count() + i.
  std::vector<double> genes() const { return genes_.download(); }

  void move(Index times) {
    const Index half = count_ / 2;
    for (Index step = 0; step < 2 * times; ++step) {
      if (step % 2 == 0) ++draws_.generation;
      const kernels::ChainMove move{
          half,          gene_count_,      step % 2 * half,        draws_,
          genes_.data(), deviance_.data(), proposed_genes_.data(), proposed_deviance_.data()};
      for_each(*device_, half, kernels::Propose{move});
      (*objective_)({half, gene_count_, half, move.proposed_genes, move.proposed_deviance});
      for_each(*device_, half, kernels::Accept{move, sharpness_});
    }
  }

  /// Raises the sharpness as far towards `target` as leaves enough effective chains, and resamples
  /// them.
  void sharpen(double target) {
    const std::vector<double> deviance = deviance_.download();
    double step = target - sharpness_;
    for (int cut = 0; cut < 400 && effective_share(weights(deviance, step)) < least_effective_share;
         ++cut)
      step *= 0.8;
    sharpness_ = step == target - sharpness_ ? target : sharpness_ + step;

    std::vector<double> sums = weights(deviance, step);
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    const double offset = draws_.uniform(kernels::Draws::mating, 0, 0)[0];
    const std::vector<double> old = genes();
    std::vector<double> new_genes(old.size());
    std::vector<double> new_deviance(count_);
    for (Index i = 0; i < count_; ++i) {
      const double mark =
          (static_cast<double>(i) + offset) / static_cast<double>(count_) * sums.back();
      const Index from = std::ranges::lower_bound(sums, mark) - sums.begin();
      // Copies of a chain go to both halves.
      const Index to = i / 2 + i % 2 * count_ / 2;
      new_deviance[to] = deviance[from];
      for (Index j = 0; j < gene_count_; ++j) new_genes[j * count_ + to] = old[j * count_ + from];
    }
    genes_.upload(new_genes);
    deviance_.upload(new_deviance);
  }

 private:
  static std::vector<double> weights(std::vector<double> deviance, double step) {
    double lowest = HUGE_VAL;
    for (const double value : deviance) lowest = std::fmin(lowest, value);
    for (double& value : deviance)
      value = std::isfinite(value) ? std::exp(-step * (value - lowest) / 2) : 0;
    return deviance;
  }

  static double effective_share(const std::vector<double>& weights) {
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    return sum * sum / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) /
           static_cast<double>(weights.size());
  }

  kernels::Device* device_;
  const Objective* objective_;
  Index gene_count_;
  Index count_;
  kernels::Draws draws_;
  double sharpness_ = 0;
  kernels::Buffer<double> genes_;
  kernels::Buffer<double> deviance_;
  kernels::Buffer<double> proposed_genes_;
  kernels::Buffer<double> proposed_deviance_;
};

/// Each value as the normal quantile of its rank, so that heavy tails do no harm.
std::vector<double> normal_scores(const std::vector<double>& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return values[i]; });
  std::vector<double> scores(values.size());
  for (Index rank = 0; rank < order.size(); ++rank) {
    const bool tied = rank > 0 && values[order[rank]] == values[order[rank - 1]];
    const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(order.size());
    scores[order[rank]] =
        tied ? scores[order[rank - 1]] : std::numbers::sqrt2 * boost::math::erf_inv(2 * share - 1);
  }
  return scores;
}

}  // namespace

Mixing judge_mixing(const std::vector<double>& trace, Index chains) {
  const std::vector<double> scores = normal_scores(trace);
  const Index length = trace.size() / chains / 2;
  const auto n = static_cast<double>(length);
  const auto halves = static_cast<double>(2 * chains);
  const auto score = [&](Index half, Index t) {
    return scores[(half / chains * length + t) * chains + half % chains];
  };
  // Half the mean squared change over a lag.
  const auto variogram = [&](Index lag) {
    double sum = 0;
    for (Index half = 0; half < 2 * chains; ++half) {
      for (Index t = lag; t < length; ++t)
        sum += std::pow(score(half, t) - score(half, t - lag), 2);
    }
    return sum / (2 * halves * static_cast<double>(length - lag));
  };

  double within = 0;
  double mean = 0;
  double mean_square = 0;
  for (Index half = 0; half < 2 * chains; ++half) {
    double own = 0;
    for (Index t = 0; t < length; ++t) own += score(half, t) / n;
    for (Index t = 0; t < length; ++t)
      within += std::pow(score(half, t) - own, 2) / (n - 1) / halves;
    mean += own / halves;
    mean_square += own * own / halves;
  }
  const double pooled = within * (n - 1) / n + (mean_square - mean * mean) * halves / (halves - 1);

  double time = 1;
  for (Index lag = 1; lag < length; ++lag) {
    const double correlation = 1 - variogram(lag) / pooled;
    if (!(correlation > 0)) break;
    time += 2 * correlation;
  }
  return {std::sqrt(pooled / within), halves * n / time};
}

Sample draw_sample(kernels::Device& device, const Objective& objective, Index gene_count,
                   const ChainOptions& options, const std::function<bool()>& go_on) {
  Chains chains(device, objective, gene_count, options.seed);
  const double target = 1 / options.temperature;
  for (int stage = 0; stage < most_stages && chains.sharpness() < target && go_on(); ++stage) {
    chains.sharpen(target);
    chains.move(10 + 2 * gene_count);
  }

  const Index count = chains.count();
  const Index records = std::max(least_records, (options.draws + count - 1) / count);
  Sample sample{.genes = std::vector<double>(options.draws * gene_count),
                .r_hat = {},
                .effective = {},
                .chains = count};
  // The thinning doubles until the chains have mixed. Each try is the warm-up of the next.
  for (Index thinning = 2; thinning <= longest_thinning; thinning *= 2) {
    std::vector<std::vector<double>> traces(gene_count);
    for (Index record = 0; record < records; ++record) {
      if (go_on()) chains.move(thinning * gene_count);
      const std::vector<double> genes = chains.genes();
      for (Index i = 0; i < genes.size(); ++i) traces[i / count].push_back(genes[i]);
    }
    sample.r_hat.clear();
    sample.effective.clear();
    for (Index j = 0; j < gene_count; ++j) {
      const Mixing mixing = judge_mixing(traces[j], count);
      sample.r_hat.push_back(chains.sharpness() == target ? mixing.r_hat : HUGE_VAL);
      sample.effective.push_back(std::min(mixing.effective, static_cast<double>(options.draws)));
      // Every chain in turn, at times as far apart as can be.
      const Index visits = (options.draws + count - 1) / count;
      for (Index d = 0; d < options.draws; ++d)
        sample.genes[d * gene_count + j] =
            traces[j][(records - 1 - d / count * records / visits) * count + d % count];
    }
    if (std::ranges::max(sample.r_hat) < wanted_r_hat || !go_on()) break;
  }
  sample.evaluations = chains.evaluations();
  return sample;
}

}  // namespace voxfit::ea
