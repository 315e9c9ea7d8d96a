// The files of a time history, written as it goes.
#pragma once

#include "fem/stepping/newmark.hpp"
#include "src/experiment/probes.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

class TimeSeries {
 public:
  /// Says where to write the file of a name.
  using Stage = std::function<Path(const std::string& name)>;

  /// Keeps references to the model, the materials, the probes and the noise. Without probes there
  /// is no file of them, and without `fields` no series for ParaView.
  TimeSeries(const Model& model, Index load, const std::vector<Material>& materials,
             const Probes* probes, Noise& noise, bool fields, Stage stage, const OpenTable& open);

  void add(Index step, fem::Newmark& state);
  /// Returns evenly spaced rows of the reactions, few enough to plot.
  Columns finish();

 private:
  const Model* model_;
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
