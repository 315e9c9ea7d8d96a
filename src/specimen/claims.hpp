// Which material claims each voxel of a scan, before any coarsening.
#pragma once

#include "src/specimen/interest.hpp"
#include "src/specimen/scan.hpp"
#include "src/specimen/unclaimed.hpp"
#include "src/surface/recovery.hpp"

namespace voxfit {

inline constexpr fem::MaterialId no_material = std::numeric_limits<fem::MaterialId>::max();

/// The voxels that are the brighter of two phases.
struct RecoveredSolid {
  double threshold;  ///< a grey
  /// Without it, the threshold is put on the greys as they are.
  std::optional<surface::LevelImage> image = {};
  Index coarsen = 1;  ///< the voxels along an edge of that image's cells
};

class Claims {
 public:
  /// Keeps a reference to the case.
  Claims(const Case& spec, const Scan& scan);

  bool by_label() const { return by_label_; }
  /// Reads these slices now, as UprightImage::at_hand does.
  Scan at_hand(const VoxelBox& slices) const;
  /// Whether coarsening must count the voxels' materials, since a mean grey does not tell one.
  bool votes() const { return by_label_ || scan_.recovered; }

  /// Throws InputError where two materials claim a voxel.
  const std::vector<fem::MaterialId>& read_row(Index y, Index z);
  /// Of the last row, where any material has a range of them.
  const std::vector<double>& greys() const { return greys_; }

  /// Adds what the last row has left over in the region, which is one of the scan's voxels.
  void count_unclaimed(const RegionOfInterest& region, Index y, Index z, Unclaimed& unclaimed);

  /// An average of integers may fall between the ranges [a, b] and [b + 1, c], and is still solid.
  fem::MaterialId of_average(double grey);

 private:
  struct Answer {
    double grey = std::numeric_limits<double>::quiet_NaN();
    double label = 0;
    fem::MaterialId material = no_material;
    std::uint8_t leftover = 0;  ///< a bit for its kind, where there is no material
  };

  const Answer& recall(double grey, double label);
  Answer answer_for(double grey, double label) const;
  fem::MaterialId classify(double grey, double label) const;
  void claim_recovered(Index y, Index z);

  const Case* spec_;
  std::vector<fem::MaterialId> of_two_phases_;
  Scan scan_;
  bool by_label_ = false;
  bool by_grey_ = false;
  std::vector<double> greys_;
  std::vector<double> labels_;
  std::vector<fem::MaterialId> row_;
  std::vector<Answer> answers_;
  unsigned leftovers_ = 0;  ///< of the last row
};

}  // namespace voxfit
