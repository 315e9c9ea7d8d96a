// Displacements at chosen points: a virtual experiment.
#pragma once

#include <boost/random/mersenne_twister.hpp>

#include "src/problem/problem.hpp"
#include "src/write/csv_writer.hpp"

namespace voxfit {

/// Points in physical space.
using Probes = std::vector<Eigen::Vector3d>;

Probes read_probes(const Path& file, const Arrays& arrays);

/// The points in the solid of a grid that is centred on it and has this spacing in mm.
Probes grid_probes(const Model& model, double spacing);

/// Independent normal noise.
class Noise {
 public:
  Noise(double sigma, std::uint64_t seed) : sigma_(sigma), engine_(seed) {}
  double draw();

 private:
  double sigma_;
  boost::random::mt19937_64 engine_;
};

/// Columns x, y, z, ux, uy and uz, with NaN for the displacement of a point outside the solid.
Table probe(const Model& model, const fem::Field& displacements, const Probes& probes,
            Noise& noise);

/// Each row gets the values of `start` first.
void add_probe_rows(CsvWriter& writer, const Table& table, const std::vector<double>& start = {});
inline std::vector<std::string> probe_headings() {
  return {column_keys.begin(), column_keys.end()};
}
void write_probes(CsvWriter writer, const Table& table);

}  // namespace voxfit
