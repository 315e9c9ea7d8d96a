// The matches of a grid of windows, and the motion that they give anywhere.
#pragma once

#include "src/correlation/scan_pair.hpp"

namespace voxfit {

/// How a place of the reference shows in the deformed scan.
struct LocalMap {
  Eigen::Affine3d warp = Eigen::Affine3d::Identity();  ///< between their indices
  double gain = 1;
  double offset = 0;
};

struct MatchedWindow : LocalMap {
  enum State : std::uint8_t { empty, failed, valid };
  State state = empty;
  float quality = NAN;
  float residual = NAN;  ///< rms, in the reference's greys
  float error = NAN;     ///< in voxels, were the residuals independent
};

/// In bins, along each axis. The first centre lies one step from the crop's first bin.
struct WindowLayout {
  long bin;
  Eigen::Array3i half;  ///< the bins on each side of a centre
  Eigen::Array3i step;
};

struct WindowField {
  Eigen::Array3i indices_at(Index window) const;
  Eigen::Vector3d centre_of(Index window) const;

  /// Calls visit(window) for the valid ones among the 27 around a place.
  template <class Visit>
  void for_neighbours(const Eigen::Vector3d& place, const Visit& visit) const {
    const auto bin = static_cast<double>(layout.bin);
    const Eigen::Array3i nearest =
        (((place.array() - (bin - 1) / 2) / bin / layout.step.cast<double>()).round().cast<int>() -
         1)
            .min(counts - 1)
            .max(0);
    const Eigen::Array3i low = (nearest - 1).max(0);
    const Eigen::Array3i high = (nearest + 1).min(counts - 1);
    for (Index z = low.z(); std::cmp_less_equal(z, high.z()); ++z) {
      for (Index y = low.y(); std::cmp_less_equal(y, high.y()); ++y) {
        for (Index x = low.x(); std::cmp_less_equal(x, high.x()); ++x) {
          const Index window = (z * counts.y() + y) * counts.x() + x;
          if (windows[window].state == MatchedWindow::valid) visit(window);
        }
      }
    }
  }

  /// The mean of the maps around a place, by their nearness and precision. Nothing without any.
  std::optional<LocalMap> blend(const Eigen::Vector3d& place, Index without = SIZE_MAX) const;
  /// That, or else what the coarser fields or the rigid start give.
  LocalMap map_at(const Eigen::Vector3d& place) const;
  Index count(MatchedWindow::State state) const {
    return std::ranges::count(windows, state, &MatchedWindow::state);
  }

  LocalMap start;
  std::shared_ptr<const WindowField> coarser = {};
  WindowLayout layout{1, Eigen::Array3i::Ones(), Eigen::Array3i::Ones()};
  Eigen::Array3i counts = Eigen::Array3i::Zero();
  std::vector<MatchedWindow> windows = {};
};

/// Starts each window from the coarser field, and those that fail again from their neighbours.
WindowField match_windows(const ScanPair& pair, const WindowLayout& layout,
                          std::shared_ptr<const WindowField> coarser);

}  // namespace voxfit
