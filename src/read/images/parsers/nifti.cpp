#include <Eigen/Geometry>
#include <map>

#include "src/base/errors.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

/// The fields of nifti1.h and nifti2.h that matter here, by their names there.
struct NiftiFields {
  std::array<std::int64_t, 8> dim{};
  int datatype = 0;
  int intent_code = 0;
  double intent_p1 = 0;
  std::string intent_name;
  double qfac = 1;
  Eigen::Vector3d pixdim;
  double vox_offset = 0;
  Rescaling scl;
  int xyzt_units = 0;
  int qform_code = 0;
  int sform_code = 0;
  Eigen::Vector3d quatern;
  Eigen::Vector3d qoffset;
  Eigen::Matrix<double, 3, 4> srow;
};

/// Where the two versions keep them.
struct NiftiLayout {
  int length;
  std::size_t dim, datatype, intent_code, intent_p1, intent_name, pixdim, vox_offset, scl_slope,
      xyzt_units, qform_code, quatern;
};

constexpr NiftiLayout nifti_1{348, 40, 70, 68, 56, 328, 76, 108, 112, 123, 252, 256};
constexpr NiftiLayout nifti_2{540, 16, 12, 504, 80, 508, 104, 168, 176, 500, 344, 352};

template <class Count, class Code, class Real, class Offset, class Units>
NiftiFields read_fields(const BinaryHeader& header, const NiftiLayout& at) {
  const auto real = [&](std::size_t first, std::size_t i) -> double {
    return header.at<Real>(first + i * sizeof(Real));
  };
  NiftiFields fields;
  for (std::size_t i = 0; i < 8; ++i) fields.dim[i] = header.at<Count>(at.dim + i * sizeof(Count));
  fields.datatype = header.at<std::int16_t>(at.datatype);
  fields.intent_code = header.at<Code>(at.intent_code);
  fields.intent_p1 = real(at.intent_p1, 0);
  fields.intent_name = header.text_at(at.intent_name, 16);
  fields.qfac = real(at.pixdim, 0) < 0 ? -1 : 1;
  fields.vox_offset = static_cast<double>(header.at<Offset>(at.vox_offset));
  fields.scl = {real(at.scl_slope, 0), real(at.scl_slope, 1)};
  fields.xyzt_units = header.at<Units>(at.xyzt_units);
  fields.qform_code = header.at<Code>(at.qform_code);
  fields.sform_code = header.at<Code>(at.qform_code + sizeof(Code));
  for (int i = 0; i < 3; ++i) {
    fields.pixdim(i) = std::abs(real(at.pixdim, i + 1));
    fields.quatern(i) = real(at.quatern, i);
    fields.qoffset(i) = real(at.quatern, i + 3);
    for (int j = 0; j < 4; ++j) fields.srow(i, j) = real(at.quatern, 6 + 4 * i + j);
  }
  return fields;
}

/// The direction of each index and then the first voxel, in RAS.
using Pose = Eigen::Matrix<double, 3, 4>;

Pose qform_of(const NiftiFields& fields) {
  const Eigen::Vector3d& bcd = fields.quatern;
  const double squared = 1 - bcd.squaredNorm();
  // In single precision, half a turn leaves this much.
  const double a = squared < 1e-7 ? 0 : std::sqrt(squared);
  Pose pose;
  pose << Eigen::Quaterniond(a, bcd(0), bcd(1), bcd(2)).normalized().matrix(), fields.qoffset;
  pose.col(2) *= fields.qfac;
  return pose;
}

Pose sform_of(const NiftiFields& fields) {
  Pose pose = fields.srow;
  pose.leftCols<3>().colwise().normalize();
  return pose;
}

/// As ITK chooses: the sform, unless it is sheared or leads to some other image's space.
Pose choose_pose(const NiftiFields& fields, ImageHeader& header) {
  if (fields.sform_code <= 0) return qform_of(fields);
  if (fields.qform_code <= 0) return sform_of(fields);
  const Pose sform = sform_of(fields);
  const Pose qform = qform_of(fields);
  const bool by_sform =
      fields.sform_code == 1 && header.spacing_doubt.empty() && sform.leftCols<3>().isUnitary(1e-3);
  if (!((sform - qform).leftCols<3>().norm() < 2e-3 &&
        (sform - qform).col(3).norm() < 0.1 * fields.pixdim.minCoeff())) {
    header.remark =
        fmt::format("its sform and its qform put it in different places, and the {} is used",
                    by_sform ? "sform" : "qform");
  }
  return by_sform ? sform : qform;
}

void read_nifti_geometry(const NiftiFields& fields, ImageHeader& header) {
  const int unit = fields.xyzt_units & 7;
  const double millimetres = unit == 1 ? 1e3 : unit == 3 ? 1e-3 : 1;
  const Eigen::Vector3d& pixdim = fields.pixdim;
  const Eigen::Vector3d lengths = fields.srow.leftCols<3>().colwise().norm();
  if (fields.sform_code > 0 && ((lengths - pixdim).array().abs() > 1e-3 * pixdim.array()).any()) {
    header.spacing_doubt =
        fmt::format("has two voxel sizes, {:g} by its sform and {:g} by its pixdim",
                    fmt::join(lengths.begin(), lengths.end(), " x "),
                    fmt::join(pixdim.begin(), pixdim.end(), " x "));
  } else if (fields.dim[0] >= 3 && pixdim.allFinite() && (pixdim.array() > 0).all()) {
    Eigen::Vector3d::Map(header.spacing.emplace().data()) = millimetres * pixdim;
  }
  header.placed = fields.sform_code > 0 || fields.qform_code > 0;
  if (!header.placed) return;
  // Adding zero makes -0 into 0.
  const Pose lps =
      (Eigen::Vector3d(-1, -1, 1).asDiagonal() * choose_pose(fields, header)).array() + 0.0;
  for (int axis = 0; axis < 3; ++axis)
    Eigen::Vector3d::Map(header.axes[axis].data()) = lps.col(axis);
  Eigen::Vector3d::Map(header.origin.data()) = millimetres * lps.col(3);
}

Vectors vectors_of(const NiftiFields& fields, const Path& file) {
  constexpr int displacement_intent = 1006;
  if (fields.intent_name != "NREG_TRANS")
    return fields.intent_code == displacement_intent ? Vectors::ras : Vectors::lps;
  if (fields.intent_p1 == 0) return Vectors::ras_positions;
  if (fields.intent_p1 == 1) return Vectors::ras;
  throw InputError(
      "{}: holds NiftyReg's control points or velocities; make displacements of them with "
      "reg_transform -disp",
      file.string());
}

ImageHeader header_of(const NiftiFields& fields, const Path& file) {
  using enum PixelType;
  static const std::map<int, PixelType> types{
      {2, uint8},  {4, int16},    {8, int32},    {16, float32}, {64, float64},
      {256, int8}, {512, uint16}, {768, uint32}, {1024, int64}, {1280, uint64}};
  if (fields.dim[0] < 1 || fields.dim[0] > 7)
    throw InputError("{}: its header is damaged: it has {} dimensions", file.string(),
                     fields.dim[0]);
  if (!types.contains(fields.datatype))
    throw InputError("{}: its pixel type {} is not supported", file.string(), fields.datatype);
  ImageHeader header;
  header.type = types.at(fields.datatype);
  for (long axis = 0; axis < fields.dim[0]; ++axis) {
    const long count = fields.dim[axis + 1];
    if (axis < 3) {
      header.size[axis] = count;
    } else if (axis == 4 && count > 1) {
      header.channels = count;
    } else if (count > 1) {
      throw InputError("{}: has more than three dimensions; a field has the shape (x, y, z, 1, 3)",
                       file.string());
    }
  }
  require_size(file, header);
  header.vectors = vectors_of(fields, file);
  read_nifti_geometry(fields, header);
  return header;
}

/// NIfTI stores each channel as a volume of its own.
ImageSource open_planes(const ImageHeader& header, const SharedBytes& data, FlatLayout layout) {
  require_length(header, *data, layout);
  ImageHeader single = header;
  single.channels = 1;
  layout.ends_file = false;
  std::vector<ImageSource> planes;
  for (; planes.size() < header.channels; layout.offset += promised_bytes(single))
    planes.push_back(open_flat(single, data, layout));
  return {header, [planes](const VoxelBox& box) {
            Image::Voxels mixed = zeros(planes[0].header().type, box.count() * planes.size());
            const std::size_t width = bytes_of(type_of(mixed));
            for (std::size_t c = 0; c < planes.size(); ++c) {
              const Image::Voxels plane = planes[c].read(box);
              const char* from = bytes_of(plane).data();
              char* to = bytes_of(mixed).data();
              for (std::size_t i = 0; i < box.count(); ++i)
                std::copy_n(from + i * width, width, to + (i * planes.size() + c) * width);
            }
            return mixed;
          }};
}

}  // namespace

ImageSource open_nifti(const Path& file) {
  SharedBytes data = stored_bytes(file);
  if (data->text(0, 2) == "\x1f\x8b") data = inflated_bytes(data, 0);
  BinaryHeader start(*data, 0, nifti_1.length);
  const auto length = [&] { return start.at<std::int32_t>(0); };
  start.big_endian = length() != nifti_1.length && length() != nifti_2.length;
  if (length() != nifti_1.length && length() != nifti_2.length)
    throw InputError("{}: is no NIfTI file, or its header is damaged", file.string());
  BinaryHeader whole(*data, 0, length());
  whole.big_endian = start.big_endian;
  const NiftiFields fields =
      length() == nifti_1.length
          ? read_fields<std::int16_t, std::int16_t, float, float, std::uint8_t>(whole, nifti_1)
          : read_fields<std::int64_t, std::int32_t, double, std::int64_t, std::int32_t>(whole,
                                                                                        nifti_2);

  const ImageHeader header = header_of(fields, file);
  const double offset = std::fmin(std::fmax(fields.vox_offset, length()), 1e15);
  const FlatLayout layout{static_cast<std::size_t>(offset), whole.big_endian};
  const ImageSource stored =
      header.channels == 1 ? open_flat(header, data, layout) : open_planes(header, data, layout);
  const Rescaling scl{fields.scl.slope,
                      std::isfinite(fields.scl.intercept) ? fields.scl.intercept : 0};
  return std::isnormal(scl.slope) && (scl.slope != 1 || scl.intercept != 0) ? stored.rescaled(scl)
                                                                            : stored;
}

}  // namespace voxfit::images
