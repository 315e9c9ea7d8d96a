// Small cases in memory and on disk.
#pragma once

#include <gmock/gmock.h>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"
#include "src/examples/examples.hpp"
#include "src/experiment/probes.hpp"
#include "src/studies/solve.hpp"
#include "src/studies/sweep.hpp"
#include "tests/support/blocks.hpp"

namespace voxfit::test {

/// A folder that is removed with the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  Path operator/(const std::string& name) const { return folder_ / name; }
  Path write(const std::string& name, const std::string& text) const;
  std::string read(const std::string& name) const;

 private:
  Path folder_;
};

Image make_image(const Triple<Index>& size, const Point& spacing, const Labeller& label_at);

/// Materials "hard" (label 1) and "soft" (label 2), 10 x 8 x 12 voxels with a hole, and no
/// symmetry.
Image lopsided_block();

/// The same specimen, stored with its indices in another order and some of them reversed.
Image stored_otherwise(const Image& upright, const Triple<Index>& order,
                       const Triple<bool>& flipped);

/// That block in "specimen.mha", clamped at z- and pushed at z+ in the load "push". The truth is
/// hard.E = 9000, hard.nu = 0.25, soft.E = 1500 and soft.nu = 0.35, and all four are ranges.
Example block_example();

/// The block's case with synthetic measurements, after the overrides.
Analysis block_analysis(const std::vector<std::string>& overrides = {},
                        std::uint64_t noise_seed = 0);

/// The block's synthetic measurements without noise, and the force that goes with them.
struct BlockTruth {
  Table table;
  double reaction;
};
const BlockTruth& block_truth();

/// The block's case with the true force and these measurements.
Analysis block_with(const Table& table, const std::vector<std::string>& overrides = {});

Table with_noise(Table table, double sigma, std::uint64_t seed);
Eigen::Vector3d triple_at(const Table& table, Index row, Index first_column);
void set_triple(Table& table, Index row, Index first_column, const Eigen::Vector3d& values);

/// Materials "a" and "b" in series, 6 and 4 mm long on 4 mm², with nu = 0 and both moduli from
/// 1,000 to 10,000. They are shortened by 0.01 mm in the load "push", between "bottom" and "top".
Analysis two_bars(const std::vector<std::string>& overrides = {}, const Table& table = {});
inline double force_in_two_bars(double a, double b) { return -0.01 * 4 / (6 / a + 4 / b); }

/// A model of one material "m", which claims labels 1 to 255, and of the given TOML.
Analysis plain_analysis(const Image& image, const std::string& toml,
                        const std::vector<std::string>& overrides = {}, const Table& table = {});

/// A load "a" that shortens a specimen by 0.04 mm in z.
inline constexpr const char* sliding_platens = R"(
load.a.boundary.bottom = { face = "z-", displacement = { z = 0 } }
load.a.boundary.top = { face = "z+", displacement = { z = -0.04 } }
)";

/// The first load of a case whose constants are all fixed.
inline LoadSolution solved(const Analysis& analysis) {
  return solve(analysis, given_materials(analysis.spec, {}), *kernels::open_cpu(1)).loads[0];
}

/// Overrides for the block: a second load, whose measured force disagrees with the first load's
/// data.
std::vector<std::string> with_rival_load(std::vector<std::string> overrides = {});

/// All rows of a sweep, each as a column.
Eigen::MatrixXd rows_of(const Analysis& analysis, const Design& design, kernels::Device& device,
                        SweepResult& result, const Job& job = {});

inline auto refused(const std::string& part) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(part));
}

}  // namespace voxfit::test
