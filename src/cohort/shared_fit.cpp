#include "src/cohort/shared_fit.hpp"

#include <boost/math/distributions/chi_squared.hpp>

#include "fem/dense/algebra.hpp"
#include "src/inference/estimates.hpp"
#include "src/optimise/least_squares.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// In large changes (see Parameter::span).
/// A specimen that fixes a parameter less well leaves it open.
constexpr double well_fixed = 0.1;
/// How far from where it was fitted an open parameter's likelihood is taken as normal.
constexpr double normal_reach = 0.05;
/// Half the range that holds such a parameter when its specimen is fitted again.
constexpr double held_reach = 0.01;
constexpr Index most_rounds = 8;
/// The specimens are said to disagree where chance would give their chi2 less often.
constexpr double least_chance = 0.01;

/// One specimen's part in the shared fit. Shared parameters are in large changes here.
struct Share {
  Share(const RowResult& fit, const std::vector<RowParameter>& shared)
      : likelihood(fit.likelihood),
        picked(MatrixXd::Zero(std::ssize(shared), std::ssize(fit.parameters))),
        fitted_at(shared.size()) {
    for (Index j = 0; j < fit.parameters.size(); ++j) {
      const RowParameter& own = fit.parameters[j];
      const Index s = std::ranges::find(shared, own.name, &RowParameter::name) - shared.begin();
      if (s < shared.size()) {
        picked(s, j) = 1 / shared[s].large_change;
        fitted_at(s) = picked(s, j) * own.coordinate(own.value);
      } else if (own.at_bound) {
        likelihood = likelihood.given(j, own.coordinate(own.value));
      }
    }
    alone = likelihood.mapped(picked);
    directions = dense::eigenpairs(alone.covariance);
  }

  /// `scatter` is the variance of the specimens' true values.
  MatrixXd weight(double scatter) const {
    const VectorXd weights = (directions.values.array() + scatter).inverse();
    return dense::times_transposed(directions.vectors * weights.asDiagonal(), directions.vectors);
  }
  /// Only these directions can show that specimens differ. They come first.
  Index fixed_directions() const {
    return (directions.values.array() < loosest_error * loosest_error).count();
  }
  double chi2(const VectorXd& centre, double scatter) const {
    const Eigen::ArrayXd apart = directions.vectors.transpose() * (alone.mean - centre);
    return (apart.square() / (directions.values.array() + scatter)).head(fixed_directions()).sum();
  }

  Normal likelihood;
  MatrixXd picked;  ///< a row for each shared parameter
  VectorXd fitted_at;
  Normal alone;  ///< of the shared parameters
  dense::Spectrum directions;
};

using Shares = std::map<Index, Share>;

/// With the ranges that all specimens allow.
RowParameter shared_parameter(const std::string& name, const std::vector<RowResult>& rows) {
  RowParameter all = *std::ranges::find_if(rows, &RowResult::is_fitted)->find(name);
  for (const RowResult& row : rows) {
    if (!row.is_fitted()) continue;
    all.low = std::max(all.low, row.find(name)->low);
    all.high = std::min(all.high, row.find(name)->high);
  }
  if (all.low >= all.high)
    throw InputError("--shared {}: its rows' ranges have nothing in common", name);
  return all;
}

/// The specimens' weighted mean.
struct Pooled {
  Pooled(const Shares& shares, const std::vector<RowParameter>& shared, double variance)
      : scatter(variance), at_bound(shared.size()) {
    MatrixXd weights = MatrixXd::Zero(std::ssize(shared), std::ssize(shared));
    VectorXd sum = VectorXd::Zero(std::ssize(shared));
    for (const auto& [r, share] : shares) {
      const MatrixXd weight = share.weight(scatter);
      weights += weight;
      sum += weight * share.alone.mean;
    }
    covariance = dense::inverse(weights);
    // One after the other is held at the end of its range, and the others follow it.
    Normal held{covariance * sum, covariance, covariance, covariance};
    for (Index step = 0; step < shared.size() * shared.size(); ++step) {
      const Index s = step % shared.size();
      const RowParameter& own = shared[s];
      const double inside = std::clamp(held.mean(s), own.coordinate(own.low) / own.large_change,
                                       own.coordinate(own.high) / own.large_change);
      if (at_bound[s] || inside == held.mean(s)) continue;
      at_bound[s] = true;
      held = held.given(s, inside);
    }
    centre = held.mean;
    for (const auto& [r, share] : shares) chi2 += share.chi2(centre, scatter);
  }

  double scatter;
  std::vector<bool> at_bound;
  MatrixXd covariance;
  VectorXd centre;
  double chi2 = 0;
};

Index freedom_of(const Shares& shares) {
  Index directions = 0;
  for (const auto& [r, share] : shares) directions += share.fixed_directions();
  return directions - std::min<Index>(directions, shares.begin()->second.picked.rows());
}

/// With the least scatter that brings chi2 down to its degrees of freedom.
Pooled pool(const Shares& shares, const std::vector<RowParameter>& shared) {
  const auto freedom = static_cast<double>(freedom_of(shares));
  Pooled alike(shares, shared, 0);
  if (freedom == 0 || alike.chi2 <= freedom) return alike;
  // Bisection on the variance's logarithm.
  double low = -40;
  double high = 10;
  for (int step = 0; step < 24; ++step) {
    const double middle = (low + high) / 2;
    (Pooled(shares, shared, std::exp(middle)).chi2 > freedom ? low : high) = middle;
  }
  return {shares, shared, std::exp(high)};
}

/// The shared parameters that must be held before a specimen fixes the others. Holding any more
/// would force it off its own data, and that misfit would pass for its error. A modulus is held
/// last, since its logarithm is nearly linear.
std::vector<Index> open_parameters(Normal alone, const std::vector<RowParameter>& shared) {
  std::vector<Index> open;
  for (const bool moduli : {false, true}) {
    for (Index s = 0; s < shared.size(); ++s) {
      if (shared[s].logarithmic != moduli || alone.covariance(s, s) < well_fixed * well_fixed)
        continue;
      open.push_back(s);
      alone = alone.given(s, alone.mean(s));
    }
  }
  return open;
}

/// The overrides that hold a specimen's open parameters at the centre. None where it was fitted
/// near that.
std::vector<std::string> holds_for(const Share& share, const VectorXd& centre,
                                   const std::vector<RowParameter>& shared) {
  std::vector<std::string> holds;
  bool is_far = false;
  for (const Index s : open_parameters(share.alone, shared)) {
    const RowParameter& own = shared[s];
    const auto end = [&](double reach) {
      return own.value_at((centre(s) + reach) * own.large_change);
    };
    holds.push_back(fmt::format("{}={{min={},max={}}}", own.key,
                                std::max(end(-held_reach), own.low),
                                std::min(end(held_reach), own.high)));
    is_far |= std::abs(centre(s) - share.fitted_at(s)) > normal_reach;
  }
  return is_far ? holds : std::vector<std::string>{};
}

struct Variances {
  explicit Variances(const Normal& normal)
      : specimens((normal.covariance - normal.common).diagonal()),
        common(normal.common.diagonal()),
        noise(normal.noise.diagonal()) {}

  Eigen::ArrayXd specimens, common, noise;
};

/// What the specimens' errors do to the shared values, or to what follows those by `map`.
class SharedErrors {
 public:
  SharedErrors(const Shares& shares, const Pooled& pooled) {
    for (const auto& [r, share] : shares) {
      Normal own = share.alone;
      own.covariance.diagonal().array() += pooled.scatter;
      parts_.push_back(own.mapped(dense::times(pooled.covariance, share.weight(pooled.scatter))));
    }
  }

  /// What specimens may have in common does not average out, so its standard errors add up.
  void add(const MatrixXd& map, Variances& variances) const {
    Eigen::ArrayXd common = Eigen::ArrayXd::Zero(map.rows());
    for (const Normal& part : parts_) {
      const Variances own(part.mapped(map));
      variances.specimens += own.specimens;
      variances.noise += own.noise;
      common += own.common.max(0).sqrt();
    }
    variances.common += common.square();
  }

 private:
  std::vector<Normal> parts_;
};

void set_estimate(double coordinate, const Variances& variances, Index j, RowParameter& parameter) {
  const double free = parameter.value_at(coordinate);
  parameter.value = std::clamp(free, parameter.low, parameter.high);
  parameter.at_bound |= parameter.value != free;
  const auto root = [](double variance) { return std::sqrt(std::max(variance, 0.0)); };
  const double error = root(variances.specimens(j)) / parameter.large_change;
  const double slope = error > open_error ? HUGE_VAL : parameter.logarithmic ? parameter.value : 1;
  parameter.identifiable = error <= loosest_error;
  parameter.std = slope * root(variances.noise(j));
  parameter.specimen_std = slope * root(variances.specimens(j));
  parameter.total_std = slope * root(variances.specimens(j) + variances.common(j));
}

void set_shared(const Pooled& pooled, const SharedErrors& errors,
                std::vector<RowParameter>& shared) {
  const VectorXd units =
      VectorXd::NullaryExpr(std::ssize(shared), [&](Index s) { return shared[s].large_change; });
  const MatrixXd none = 0 * pooled.covariance;
  Variances variances({{}, none, none, none});
  errors.add(units.asDiagonal(), variances);
  for (Index s = 0; s < shared.size(); ++s) {
    shared[s].at_bound = pooled.at_bound[s];
    set_estimate(pooled.centre(s) * units(s), variances, s, shared[s]);
  }
}

/// Their errors include what those of the shared values do to them. One at a bound stays as it was
/// fitted.
void follow_shared(const std::vector<RowParameter>& shared, const VectorXd& centre,
                   const SharedErrors& errors, const Share& share,
                   std::vector<RowParameter>& parameters) {
  const Normal own = share.likelihood.given(share.picked, centre);
  Variances variances(own);
  errors.add(share.likelihood.gain(share.picked), variances);
  for (Index j = 0; j < parameters.size(); ++j) {
    const auto same = std::ranges::find(shared, parameters[j].name, &RowParameter::name);
    if (same != shared.end()) {
      parameters[j] = *same;
    } else if (!parameters[j].at_bound) {
      set_estimate(own.mean(j), variances, j, parameters[j]);
    }
  }
}

void check_shared(SharedFit& fit) {
  for (const RowParameter& own : fit.parameters) {
    if (own.at_bound)
      warn(fit.warnings, code::at_bound, "the shared {} is at the end of its range; widen that",
           own.name);
    if (!own.identifiable)
      warn(fit.warnings, code::not_identifiable, "not even all specimens together fix {}",
           own.name);
  }
  if (fit.freedom == 0) return;
  const boost::math::chi_squared chance(static_cast<double>(fit.freedom));
  if (fit.chi2 < quantile(chance, 1 - least_chance)) return;
  warn(fit.warnings, code::specimens_disagree,
       "the specimens do not share one value: about it, their own give chi2 {:.4g} for {} degrees "
       "of "
       "freedom. It is a weighted mean, and its error is widened by their scatter",
       fit.chi2, fit.freedom);
}

}  // namespace

SharedFit fit_shared(const std::vector<std::string>& names, const std::vector<RowResult>& rows,
                     const FitRowsAgain& fit_again) {
  SharedFit fit{{}, {}, 0, 0, 0, rows};
  if (names.empty() || std::ranges::none_of(rows, &RowResult::is_fitted)) return fit;
  for (const std::string& name : names) fit.parameters.push_back(shared_parameter(name, rows));
  Shares shares;
  for (Index r = 0; r < rows.size(); ++r) {
    if (rows[r].is_fitted()) shares.try_emplace(r, rows[r], fit.parameters);
  }

  Pooled pooled = pool(shares, fit.parameters);
  for (Index round = 1; fit.converged; ++round) {
    std::map<Index, std::vector<std::string>> holds;
    for (const auto& [r, share] : shares) {
      if (auto own = holds_for(share, pooled.centre, fit.parameters); !own.empty())
        holds[r] = std::move(own);
    }
    if (holds.empty()) break;
    if (round > most_rounds) {
      fit.fail(code::shared_not_converged, "the shared values still move after {} rounds",
               most_rounds);
      break;
    }
    for (const auto& [r, again] : fit_again(holds, round)) {
      if (again.is_fitted()) {
        shares.insert_or_assign(r, Share(again, fit.parameters));
        fit.rows[r].parameters = again.parameters;
      } else if (fit.converged) {
        fit.fail(code::shared_not_converged, "row {} was not fitted at the shared values: {}",
                 r + 1, again.reason);
      }
    }
    pooled = pool(shares, fit.parameters);
  }

  fit.specimens = shares.size();
  fit.chi2 = Pooled(shares, fit.parameters, 0).chi2;
  fit.freedom = freedom_of(shares);
  const SharedErrors errors(shares, pooled);
  set_shared(pooled, errors, fit.parameters);
  for (const auto& [r, share] : shares)
    follow_shared(fit.parameters, pooled.centre, errors, share, fit.rows[r].parameters);
  check_shared(fit);
  return fit;
}

}  // namespace voxfit
