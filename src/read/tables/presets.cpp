#include "src/read/tables/presets.hpp"

namespace voxfit {
namespace {

/// Programs leave out z where they work in a plane.
std::array<WantedColumn, 6> headed(const std::array<std::string, 6>& headings,
                                   bool may_be_plane = true) {
  std::array<WantedColumn, 6> columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i] = {.heading = headings[i], .required = i % 3 != 2 || !may_be_plane, .spelled = true};
  }
  return columns;
}

Preset plain(const std::string& name) {
  return {name, {{{"x"}, {"y"}, {"z"}, {"ux", false}, {"uy", false}, {"uz", false}}}};
}

Preset matchid() {
  Preset preset{
      .name = "matchid",
      .columns = headed({"coor.X [mm]", "coor.Y [mm]", "coor.Z [mm]",
                         "disp.Horizontal Displacement U [mm]", "disp.Vertical Displacement V [mm]",
                         "disp.Out-Of-Plane: W [mm]"}),
      .on_surface = true};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    preset.columns[axis].alias = std::string("coor.Image ") + "XYZ"[axis] + " [mm]";
  }
  preset.signature = {preset.columns[3]};
  return preset;
}

}  // namespace

const std::vector<Preset>& presets() {
  constexpr Unit voxels{.voxels = true};
  static const std::vector<Preset> all{
      plain("table"),
      {.name = "spam",
       .columns = headed({"Xpos", "Ypos", "Zpos", "Xdisp", "Ydisp", "Zdisp"}),
       .signature = {{"Xpos"}, {"Xdisp"}, {"returnStatus"}},
       .unit = voxels,
       .status = {"returnStatus"},
       .is_valid = [](double status) { return status == 2; },
       .is_usable = [](double status) { return status == 1; },
       .centres_bins = true,
       .fits_affine = true},
      {.name = "tomowarp",
       .columns = headed({"Xpos", "Ypos", "Zpos", "Xdisp", "Ydisp", "Zdisp"}),
       .signature = {{"Xpos"}, {"Xdisp"}, {"Error"}},
       .unit = voxels,
       .status = {"Error"},
       .is_valid = [](double error) { return error == 0; },
       .numbers_slices = true},
      {.name = "idvc",
       .columns = headed({"x", "y", "z", "u", "v", "w"}),
       .signature = {{"x"}, {"u"}, {"v"}, {"status"}},
       .unit = voxels,
       .status = {"status"},
       .is_valid = [](double status) { return status == 0; },
       .fits_affine = true},
      {.name = "opencorr",
       .columns = headed({"x", "y", "z", "u", "v", "w"}),
       .signature = {{"x"}, {"u"}, {"v"}, {"ZNCC"}},
       .unit = voxels,
       .status = {"ZNCC"},
       .is_valid = [](double zncc) { return zncc >= 0; },
       .fits_affine = true},
      {.name = "aldvc",
       .columns = headed({"x", "y", "z", "disp_u", "disp_v", "disp_w"}),
       .signature = {{"disp_u"}, {"disp_v"}, {"valid"}},
       .unit = voxels,
       .status = {"valid"},
       .is_valid = [](double valid) { return valid == 1; },
       .may_scale = true,
       .fits_affine = true},
      // Its x, y, u and v are pixels, and a file that has only those has no Z either.
      {.name = "vic3d",
       .columns = headed({"X", "Y", "Z", "U", "V", "W"}, false),
       .signature = {{"X"}, {"U"}, {"V"}, {"W"}, {"sigma"}},
       .status = {"sigma", false, true},
       .is_valid = [](double sigma) { return sigma >= 0; },
       .on_surface = true},
      {.name = "dice",
       .columns = headed({"MODEL_COORDINATES_X", "MODEL_COORDINATES_Y", "MODEL_COORDINATES_Z",
                          "MODEL_DISPLACEMENT_X", "MODEL_DISPLACEMENT_Y", "MODEL_DISPLACEMENT_Z"}),
       .signature = {{.heading = "MODEL_COORDINATES_X", .alias = "COORDINATE_X"},
                     {.heading = "MODEL_DISPLACEMENT_X", .alias = "DISPLACEMENT_X"}},
       .status = {"SIGMA", false},
       .is_valid = [](double sigma) { return sigma >= 0; },
       .on_surface = true,
       .hint = ". COORDINATE_X and DISPLACEMENT_X are pixels: to use those, name them in 'columns' "
               "and give their scale in 'transform'"},
      matchid(),
      {.name = "davis",
       .columns = headed({"x", "y", "z", "Vx", "Vy", "Vz"}),
       .signature = {{"Vx"}, {"Vy"}, {"isValid"}},
       .status = {"isValid", false},
       .is_valid = [](double valid) { return valid == 1; },
       .states_unit = false},
      plain("field")};
  return all;
}

}  // namespace voxfit
