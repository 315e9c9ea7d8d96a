// The files of a time history, written as it goes.
#pragma once

#include "fem/stepping/newmark.hpp"
#include "src/experiment/experiment.hpp"
#include "src/experiment/probes.hpp"
#include "src/write/csv_writer.hpp"

namespace voxfit {

class TimeSeries {
 public:
  /// Says where to write the file of a name.
  using Stage = std::function<Path(const std::string& name)>;

  /// Keeps references to the experiment, the materials, the probes and the noise. Without probes
  /// there is no file of them, and without `fields` no series for ParaView.
  TimeSeries(const Experiment& experiment, const std::vector<Material>& materials,
             const Probes* probes, Noise& noise, bool fields, Stage stage, const OpenTable& open);

  void add(Index step, fem::Newmark& state);
  /// Returns evenly spaced rows of the reactions, few enough to plot.
  Columns finish();

 private:
  const Specimen* specimen_;
  const LoadSpec* spec_;
  const std::vector<Material>* materials_;
  const Probes* probes_;
  Noise* noise_;
  bool fields_;
  Stage stage_;
  Columns sample_;
  CsvWriter reactions_;
  std::optional<CsvWriter> probed_;
  std::string data_sets_;
};

}  // namespace voxfit
