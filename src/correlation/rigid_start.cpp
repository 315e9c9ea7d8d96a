#include "src/correlation/rigid_start.hpp"

#include <set>

#include "fem/dense/algebra.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit {
namespace {

using kernels::TryShifts;

constexpr Index most_searched_bins = Index{64} * 64 * 64;
constexpr Index least_searched_side = 18;
constexpr Index most_patterns = 40;
constexpr long nearest_reach = 4;
constexpr long furthest_reach = 40;
/// Below this correlation, a pattern's best shift is chance.
constexpr float least_score = 0.5F;
/// The sine of the largest turn, with room for strain.
constexpr double most_relative_shift = 0.25;
/// In bins: shifts are whole, and the specimen deforms.
constexpr double agreement_in_bins = 1.5;
/// Among few shifts, chance makes many patterns agree.
constexpr double least_share_nearby = 0.6;
constexpr double least_share_afar = 0.2;
constexpr Index least_agreeing = 5;

struct Pattern {
  Eigen::Vector3d centre;  ///< in bins
  Eigen::VectorXf greys;
  float contrast;
};

/// Those with the most contrast, of 4 x 4 x 4 that lie mostly on the solid.
std::vector<Pattern> choose_patterns(const ScanPair& pair, long bin) {
  const VoxelBox box = pair.solid_bins(bin);
  if (std::ranges::min(box.size) < TryShifts::edge) return {};
  const std::vector<float> greys = read_binned(*pair.reference, box, bin);
  const std::vector<fem::Id> elements = pair.solid->nearest_elements(box, bin);
  std::vector<Pattern> patterns;
  for (Index k = 0; k < 64; ++k) {
    Triple<long> corner{};
    for (Index axis = 0; axis < 3; ++axis)
      corner[axis] = box.first[axis] + static_cast<long>((box.size[axis] - TryShifts::edge) *
                                                         (2 * (k >> 2 * axis & 3) + 1) / 8);
    Eigen::VectorXf own(TryShifts::voxels);
    int solid = 0;
    for (int i = 0; i < TryShifts::voxels; ++i) {
      constexpr int n = TryShifts::edge;
      const Index place =
          box.place_of(corner[0] + i % n, corner[1] + i / n % n, corner[2] + i / n / n);
      own(i) = greys[place];
      solid += elements[place] != fem::no_id ? 1 : 0;
    }
    own.array() -= own.mean();
    if (4 * solid > TryShifts::voxels && own.norm() > 0)
      patterns.push_back(
          {first_of({corner}).array() + (TryShifts::edge - 1) / 2.0, own.normalized(), own.norm()});
  }
  std::ranges::stable_sort(patterns, std::greater(), &Pattern::contrast);
  patterns.resize(std::min(patterns.size(), most_patterns));
  return patterns;
}

/// Where each pattern lies in the reference, and where it was found, in mm.
struct Sightings {
  Eigen::Matrix3Xd from, to;
};

Sightings search_shifts(const ScanPair& pair, const std::vector<Pattern>& patterns, long bin,
                        long reach) {
  const Eigen::Affine3d reference_to_mm = pair.reference_to_mm() * unbinning(bin);
  const Eigen::Affine3d deformed_to_mm = pair.deformed_to_mm() * unbinning(bin);
  const Eigen::Affine3d by_headers = deformed_to_mm.inverse() * reference_to_mm;
  const int shifts = static_cast<int>(reach + 1) / 2 * 4;
  const long before = shifts / 2 + TryShifts::edge / 2;
  Eigen::AlignedBox3d centres;
  for (const Pattern& pattern : patterns)
    centres.extend(Eigen::Vector3d((by_headers * pattern.centre).array().round()));
  const Brick brick(*pair.device, *pair.deformed, voxels_around(centres).padded(before), bin);

  Sightings found{Eigen::Matrix3Xd(3, 0), Eigen::Matrix3Xd(3, 0)};
  kernels::Buffer<kernels::Float4> scores(*pair.device, Index{1} * shifts * shifts * shifts / 4);
  for (const Pattern& pattern : patterns) {
    pair.progress("looking for the specimen in " + pair.name);
    const Eigen::Vector3d centre = (by_headers * pattern.centre).array().round();
    const Eigen::Vector3i corner = (centre - centres.min()).cast<int>();
    const kernels::Buffer<float> greys(*pair.device, {pattern.greys.begin(), pattern.greys.end()});
    const kernels::Buffer<Triple<int>> corners(*pair.device,
                                               {{corner.x(), corner.y(), corner.z()}});
    for_each(*pair.device, scores.size(),
             TryShifts{brick.spline(), greys.data(), corners.data(), shifts, scores.data()});
    const std::vector<kernels::Float4> all = scores.download();
    int best = 0;
    if (Eigen::VectorXf::Map(&all[0][0], 4 * std::ssize(all)).maxCoeff(&best) < least_score)
      continue;
    const Eigen::Vector3i shift =
        Eigen::Array3i(best % shifts, best / shifts % shifts, best / shifts / shifts) - shifts / 2;
    if (shift.cwiseAbs().maxCoeff() == shifts / 2) continue;
    for (Eigen::Matrix3Xd* points : {&found.from, &found.to})
      points->conservativeResize(3, points->cols() + 1);
    found.from.rightCols(1) = reference_to_mm * pattern.centre;
    found.to.rightCols(1) = deformed_to_mm * (centre + shift.cast<double>());
  }
  return found;
}

/// Starts from each sighting with those that keep their distance to it, and drops the worst until
/// the rest agree. Returns the motion of the largest such set, and its size.
std::pair<Eigen::Isometry3d, Index> find_consensus(const Sightings& seen, double tolerance) {
  std::pair best(Eigen::Isometry3d::Identity(), Index{0});
  const Index count = seen.from.cols();
  for (Index seed = 0; seed < count && 2 * best.second <= count; ++seed) {
    std::vector<Index> kept;
    for (Index other = 0; other < count; ++other) {
      const Eigen::Vector3d before = seen.from.col(other) - seen.from.col(seed);
      const Eigen::Vector3d after = seen.to.col(other) - seen.to.col(seed);
      if (std::abs(after.norm() - before.norm()) < 2 * tolerance &&
          (after - before).norm() < most_relative_shift * before.norm() + 2 * tolerance)
        kept.push_back(other);
    }
    while (kept.size() > std::max(best.second, least_agreeing - 1)) {
      const Eigen::Matrix3Xd from = seen.from(Eigen::all, kept);
      const Eigen::Matrix3Xd to = seen.to(Eigen::all, kept);
      const Eigen::Isometry3d motion = fit_rigid_motion(from, to);
      long worst = 0;
      if ((motion * from - to).colwise().norm().maxCoeff(&worst) < tolerance)
        best = {motion, kept.size()};
      kept.erase(kept.begin() + worst);
    }
  }
  return best;
}

}  // namespace

Eigen::Isometry3d fit_rigid_motion(const Eigen::Matrix3Xd& from, const Eigen::Matrix3Xd& to) {
  const Eigen::Vector3d start = from.rowwise().mean();
  const Eigen::Vector3d end = to.rowwise().mean();
  const Eigen::Matrix3d moments =
      dense::times_transposed(from.colwise() - start, to.colwise() - end);
  const Eigen::Matrix3d skew = moments - moments.transpose();
  const Eigen::Vector3d twist(skew(1, 2), skew(2, 0), skew(0, 1));
  Eigen::Matrix4d form;
  form << moments + moments.transpose() - moments.trace() * Eigen::Matrix3d::Identity(), twist,
      twist.transpose(),
      // Of the rotations that points on a line leave open, this prefers the least.
      moments.trace() * (1 + 1e-9) + 1e-100;
  const Eigen::Quaterniond turn(Eigen::Vector4d(dense::eigenpairs(form).vectors.col(3)));
  return Eigen::Translation3d(end) * turn * Eigen::Translation3d(-start);
}

long coarsest_bin(const ScanPair& pair) {
  long bin = 1;
  while (pair.solid_bins(bin).count() > most_searched_bins &&
         std::ranges::min(pair.solid_bins(2 * bin).size) >= least_searched_side)
    bin *= 2;
  return bin;
}

std::optional<Eigen::Affine3d> find_rigid_start(const ScanPair& pair) {
  const long bin = coarsest_bin(pair);
  const std::vector<Pattern> patterns = choose_patterns(pair, bin);
  const auto reach_in = [&](const VoxelBox& box) {
    // A quarter of it, and what a turn adds at its rim.
    return std::min(static_cast<long>(std::ranges::max(box.size)) * 3 / 8 + 2, furthest_reach);
  };
  const double tolerance =
      agreement_in_bins * static_cast<double>(bin) * std::ranges::max(pair.reference->spacing());
  for (const long reach : std::set{nearest_reach, reach_in(pair.solid_bins(bin)),
                                   reach_in(binned(pair.reference->image_box(), bin))}) {
    if (patterns.empty()) break;
    const auto [motion, agreeing] =
        find_consensus(search_shifts(pair, patterns, bin, reach), tolerance);
    const double share = static_cast<double>(agreeing) / static_cast<double>(patterns.size());
    if (share >= (reach == nearest_reach ? least_share_nearby : least_share_afar))
      return pair.deformed_to_mm().inverse() * motion * pair.reference_to_mm();
  }
  return std::nullopt;
}

}  // namespace voxfit
