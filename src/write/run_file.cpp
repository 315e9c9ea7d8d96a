#include "src/write/run_file.hpp"

#include <H5Cpp.h>

#include <mutex>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"

namespace voxfit {
namespace {

constexpr int run_format = 1;

/// HDF5 has one state for the whole process. So threads take turns at it, and the program's own
/// printing of its errors is switched off only meanwhile.
class QuietHdf5 {
 public:
  QuietHdf5() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  QuietHdf5(const QuietHdf5&) = delete;
  QuietHdf5& operator=(const QuietHdf5&) = delete;
  ~QuietHdf5() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static inline std::mutex turn;
  std::scoped_lock<std::mutex> lock_{turn};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

H5::StrType text_type() {
  H5::StrType type(H5::PredType::C_S1, H5T_VARIABLE);
  type.setCset(H5T_CSET_UTF8);
  return type;
}

/// HDF5 would otherwise clear two buffers of a megabyte for each text.
H5::DSetMemXferPropList small_transfer() {
  H5::DSetMemXferPropList transfer;
  transfer.setBuffer(4096, nullptr, nullptr);
  return transfer;
}

template <class T>
void write_array(H5::Group& group, const char* name, const H5::DataType& type,
                 const std::vector<T>& values, std::vector<hsize_t> shape) {
  const H5::DataSpace space(static_cast<int>(shape.size()), shape.data());
  const H5::DataSet set = group.createDataSet(name, type, space);
  if (!values.empty()) set.write(values.data(), type, space, space, small_transfer());
}

/// A row for each set of genes, as parameter values, with its deviance.
void write_points(H5::Group group, const Parameters& parameters, const std::vector<Round>& points) {
  std::vector<double> genes;
  std::vector<double> values;
  std::vector<double> deviances;
  for (const Round& point : points) {
    genes.insert(genes.end(), point.genes.begin(), point.genes.end());
    for (const Parameter& parameter : parameters) values.push_back(parameter.value(point.genes));
    deviances.push_back(point.deviance);
  }
  const auto& real = H5::PredType::NATIVE_DOUBLE;
  write_array(group, "genes", real, genes, {points.size(), parameters.size()});
  write_array(group, "values", real, values, {points.size(), parameters.size()});
  write_array(group, "misfit", real, deviances, {points.size()});
}

void write_number(H5::H5File& run, const char* name, std::uint64_t value) {
  run.createAttribute(name, H5::PredType::NATIVE_UINT64, H5::DataSpace())
      .write(H5::PredType::NATIVE_UINT64, &value);
}

std::uint64_t read_number(const H5::H5File& run, const char* name) {
  const H5::Attribute attribute = run.openAttribute(name);
  std::uint64_t value = 0;
  if (attribute.getSpace().getSimpleExtentNpoints() == 1)
    attribute.read(H5::PredType::NATIVE_UINT64, &value);
  return value;
}

void write_contents(H5::H5File& run, const Analysis& analysis, const SearchLog& log) {
  const H5::DataSpace scalar;
  write_number(run, "format", run_format);
  write_number(run, "seed", analysis.spec.search.seed);
  run.createAttribute("version", text_type(), scalar)
      .write(text_type(), std::string(VOXFIT_VERSION));
  run.createDataSet("case", text_type(), scalar)
      .write(analysis.spec.text, text_type(), scalar, scalar, small_transfer());
  std::vector<const char*> names;
  for (const Parameter& parameter : analysis.problem.parameters)
    names.push_back(parameter.name.c_str());
  write_array(run, "parameters", text_type(), names, {names.size()});

  write_points(run.createGroup("rounds"), analysis.problem.parameters, log.rounds);
  std::vector<Round> individuals;
  std::vector<double> steps;
  for (const ea::Individual& individual : log.population) {
    individuals.push_back(
        {Genes::Map(individual.genes.data(), std::ssize(individual.genes)), individual.fitness});
    steps.insert(steps.end(), individual.steps.begin(), individual.steps.end());
  }
  H5::Group population = run.createGroup("population");
  write_points(population, analysis.problem.parameters, individuals);
  write_array(population, "steps", H5::PredType::NATIVE_DOUBLE, steps,
              {individuals.size(), names.size()});
}

}  // namespace

void write_run(const Path& file, const Analysis& analysis, const SearchLog& log, Checksum inputs,
               std::uint64_t steps) {
  const QuietHdf5 quiet;
  try {
    // Built in memory: HDF5 1.10 does not survive a write that fails, as on a full disk.
    H5::FileAccPropList in_memory;
    in_memory.setCore(std::size_t{1} << 16, false);
    H5::H5File run(file.string(), H5F_ACC_TRUNC, H5::FileCreatPropList::DEFAULT, in_memory);
    write_contents(run, analysis, log);
    write_number(run, "inputs", inputs);
    write_number(run, "steps", steps);
    run.flush(H5F_SCOPE_GLOBAL);
    std::string bytes(H5Fget_file_image(run.getId(), nullptr, 0), '\0');
    H5Fget_file_image(run.getId(), bytes.data(), bytes.size());
    write_file(file, bytes);
  } catch (const H5::Exception& error) {
    throw std::runtime_error("cannot write " + file.string() + ": " + error.getDetailMsg());
  }
}

Checksum read_run_inputs(const Path& file) {
  const QuietHdf5 quiet;
  // From memory: HDF5 locks a file that it opens, and gives no cause where that or a read fails.
  std::string bytes = read_file(file, SIZE_MAX);
  try {
    H5::FileAccPropList in_memory;
    in_memory.setCore(std::size_t{1} << 20, false);
    H5Pset_file_image(in_memory.getId(), bytes.data(), bytes.size());
    const H5::H5File run((file / "image").string(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT,
                         in_memory);
    if (read_number(run, "format") > run_format)
      throw InputError("{}: was written by a newer voxfit", file.string());
    return static_cast<Checksum>(read_number(run, "inputs"));
  } catch (const H5::Exception&) {
    throw InputError("{}: is damaged, or is no checkpoint; leave out --resume to start afresh",
                     file.string());
  }
}

}  // namespace voxfit
