#include <Eigen/Geometry>

#include "src/experiment/measured_file.hpp"
#include "src/studies/fit.hpp"
#include "src/write/description.hpp"
#include "tests/support/formats.hpp"

namespace voxfit::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr const char* glued_ends = R"(
load.a.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.a.boundary.top = { face = "z+", displacement = { x = 0.01, z = -0.05 } }
)";

Analysis measured_analysis(const Image& image, const std::string& keys, const std::string& table) {
  const Scratch folder;
  const Case spec =
      parse_case(fmt::format("image.file = 'a'\nmaterial.m = {{ grey = [1, 9], E = 1, nu = 0.3 }}{}"
                             "load.a.measured = {{ file = '{}', sigma = [0.001, 0.002, 0.004]{} }}",
                             glued_ends, folder.write("m.csv", table).string(), keys),
                 "case.toml");
  Warnings warnings;
  return set_up(spec, {image, {}, {read_measured(*spec.loads[0].measured, warnings)}});
}

TEST(Measurement, UnitsAndColumnsLeadToTheSameValues) {
  const Image image = stored_otherwise(lopsided_block(), {1, 0, 2}, {true, false, false});
  const auto vector_at = [&](const std::string& keys, const std::string& table) {
    const Analysis analysis = measured_analysis(image, keys, table);
    const Measurement& measurement = analysis.problem.experiments[0].observation->measurement();
    Eigen::Vector<double, 6> numbers;
    numbers << analysis.problem.specimen->frame.to_physical(
        to_point(measurement.used.positions.col(0))),
        measurement.used.directions * measurement.used.values;
    return std::vector(numbers.begin(), numbers.end());
  };
  const auto expected = Pointwise(DoubleNear(1e-12), {2.0, 1.75, 5.5, 0.05, -0.15, 0.25});
  EXPECT_THAT(vector_at(", unit = 'um'", "X,Y,Z,UX,UY,UZ\n2000,1750,5500,50,-150,250"), expected);
  EXPECT_THAT(vector_at(", unit = 'voxel'", "x,y,z,ux,uy,uz\n2,2,4,0.2,0.1,0.4"), expected);
  EXPECT_THAT(vector_at(", unit = 'm', columns = { ux = 'U [m]', uy = 'v', uz = 'w' }",
                        "w,v,U [m],x,y,z,ux\n25e-5,-15e-5,5e-5,0.002,0.00175,0.0055,9"),
              expected);
}

TEST(Measurement, PointsWithoutACoordinateLieOnTheSurface) {
  const Analysis analysis = measured_analysis(lopsided_block(), ", surface = 'y-'",
                                              "x,z,ux,uz\n2.5,6,1,1\n5,6,1,1\n9,6,1,1\n5,6,,1");
  const Measurement& measurement = analysis.problem.experiments[0].observation->measurement();
  ASSERT_EQ(measurement.size(), 2);
  EXPECT_EQ(measurement.used.positions(1, 0), 3 * 0.75);
  EXPECT_EQ(measurement.used.positions(1, 1), 0);
  EXPECT_EQ(measurement.dropped.outside, 1);
  EXPECT_EQ(measurement.dropped.failed, 1);
}

TEST(Measurement, ABlankColumnIsNamed) {
  EXPECT_THAT([] { measured_analysis(lopsided_block(), "", "x,y,z,ux,uy,uz\n5,1,5,1,1,\n"); },
              refused("the column 'uz' holds no number"));
}

TEST(Measurement, PointsThatAllMissSayWhereBothLie) {
  EXPECT_THAT(
      [] {
        measured_analysis(lopsided_block(), "",
                          "x,y,z,ux,uy,uz\n2000,0,5000,1,1,1\n3000,1000,6000,1,1,1");
      },
      refused("The points span x 2000 to 3000, y 0 to 1000, z 5000 to 6000 mm, and the specimen x "
              "0.75 to 5.75"));
}

TEST(Comparison, Chi2WeighsEachComponentByItsOwnSigma) {
  const Analysis analysis = measured_analysis(lopsided_block(), ", rigid_motion = false",
                                              "x,y,z,ux,uy,uz\n5,1,5,0.002,0.002,0.012");
  EXPECT_NEAR(analysis.problem.experiments[0].misfit(Eigen::Vector3d::Zero(), {}).chi2, 4 + 1 + 9,
              1e-9);
}

TEST(Comparison, WithTwoComponentsOnlyTheMotionInTheirPlaneIsFitted) {
  const auto chi2_of = [](const std::function<std::string(double, double, double)>& moved) {
    std::string table = "x,y,z,ux,uy\n";
    for (int i = 0; i < 8; ++i) {
      const double x = 4 + i % 2;
      const double y = 1 + i / 2 % 2;
      const double z = i < 4 ? 4 : 8;
      table += fmt::format("{},{},{},{}\n", x, y, z, moved(x, y, z));
    }
    const Analysis analysis = measured_analysis(lopsided_block(), "", table);
    return analysis.problem.experiments[0].misfit(Eigen::VectorXd::Zero(16), {}).chi2;
  };
  EXPECT_LT(chi2_of([](double x, double y, double) {
              const Eigen::Vector2d turned = Eigen::Rotation2Dd(0.1) * Eigen::Vector2d(x, y);
              return fmt::format("{},{}", turned.x() - x + 0.3, turned.y() - y - 1);
            }),
            1e-6);
  EXPECT_NEAR(chi2_of([](double, double, double z) { return fmt::format("{},0", 0.001 * z); }),
              8 * 4, 1e-9);
}

const Measurement& measurement_of(const Analysis& analysis) {
  return analysis.problem.experiments[0].observation->measurement();
}

double hard_modulus(const Analysis& analysis) {
  return fit(analysis, *kernels::open_cpu(1)).parameters[0].value;
}

/// The block with the measurements of a file.
Analysis block_from(const Path& file, const std::string& keys) {
  const std::string measured =
      fmt::format("load.push.measured={{file='{}',sigma=0.0001{}}}", file.string(), keys);
  Warnings warnings;
  const Case spec = parse_case(block_with(block_truth().table).spec.text, "case.toml", {measured});
  const Table table = read_measured(*spec.loads[0].measured, warnings);
  return set_up(spec, {lopsided_block(), {}, {table}, {}, warnings});
}

/// A way to save a table. In a row, {0} to {5} are x, y, z, ux, uy and uz, and {6} is the status.
struct Layout {
  std::string keys;
  std::string header;
  std::string row;
  std::array<const char*, 2> status;  ///< of a good and a failed point
  std::function<void(Eigen::Vector3d& x, Eigen::Vector3d& u)> convert = [](auto&, auto&) {};

  /// Every seventh row is followed by a failed one, with a wrong displacement where it is marked.
  std::string save(const Table& table) const {
    std::string text = header;
    for (Index i = 0; i < table.lines.size(); ++i) {
      Eigen::Vector3d x = triple_at(table, i, 0);
      Eigen::Vector3d u = triple_at(table, i, 3);
      convert(x, u);
      text += fmt::format(fmt::runtime(row), x(0), x(1), x(2), u(0), u(1), u(2), status[0]);
      const double wrong = std::string(status[1]).empty() ? std::nan("") : 0.5;
      if (i % 7 == 0)
        text += fmt::format(fmt::runtime(row), x(0), x(1), x(2), wrong, wrong, wrong, status[1]);
    }
    return text;
  }
};

auto in_voxels(double first_index = 0, double binning = 1) {
  return [=](Eigen::Vector3d& x, Eigen::Vector3d& u) {
    const Eigen::Array3d spacing(0.5, 0.75, 0.625);
    x = ((x - Eigen::Vector3d(1, -2, 3)).array() / spacing - (binning - 1) / 2) / binning +
        first_index;
    u.array() /= binning * spacing;
  };
}

Layout plain_layout(const std::string& keys, const decltype(Layout::convert)& convert) {
  return {keys, "x,y,z,ux,uy,uz\n", "{0},{1},{2},{3},{4},{5}\n", {"", ""}, convert};
}

std::vector<Layout> layouts() {
  const std::string zyx = "NodeNumber\tZpos\tYpos\tXpos\tZdisp\tYdisp\tXdisp\t";
  const std::string zyx_row = "1\t{2}\t{1}\t{0}\t{5}\t{4}\t{3}\t";
  return {
      {",format='spam'",
       zyx + "error\treturnStatus\n",
       zyx_row + "0\t{6}\n",
       {"2.0000000", "-5.0000000"},
       in_voxels()},
      {",format='tomowarp'", zyx + "CC\tError\n", zyx_row + "0.9\t{6}\n", {"0", "2"}, in_voxels()},
      {",format='idvc'",
       "n\tx\ty\tz\tstatus\tobjmin\tu\tv\tw\n",
       "1\t{0}\t{1}\t{2}\t{6}\t0.1\t{3}\t{4}\t{5}\n",
       {"0", "-1"},
       in_voxels()},
      {",format='OpenCorr'",
       "x,y,z,u,v,w,ZNCC,ux,uy,uz\n",
       "{0},{1},{2},{3},{4},{5},{6},9,9,9,\n",
       {"0.97", "-3"},
       in_voxels()},
      {",format='aldvc',first_index=1,displacement_unit='voxel'",
       "x,y,z,disp_u,disp_v,disp_w,e,valid\n",
       "{0},{1},{2},{3},{4},{5},,{6}\n",
       {"1", "0"},
       in_voxels(1)},
      {",format='spam',binning=2",
       zyx + "returnStatus\n",
       zyx_row + "{6}\n",
       {"2", "1"},
       in_voxels(0, 2)},
      {",format='vic3d'",
       " \"X\",  \"Y\",  \"Z\",  \"U\",  \"V\",  \"W\",  \"sigma\",  \"x\",  \"y\",  \"u\",  "
       "\"v\"\n",
       "{0},{1},{2},{3},{4},{5},{6},7,7,7,7\n",
       {"0.01", "-1"}},
      {",format='dice'",
       "***\n*** Step size: x 10 y 10\nCOORDINATE_X MODEL_COORDINATES_X MODEL_COORDINATES_Y "
       "MODEL_COORDINATES_Z MODEL_DISPLACEMENT_X MODEL_DISPLACEMENT_Y MODEL_DISPLACEMENT_Z SIGMA\n",
       "7 {0} {1} {2} {3} {4} {5} {6}\n",
       {"4E-03", "-1.0000E+00"}},
      {",format='matchid'",
       "coor.Image X [mm];coor.Y [mm];coor.Z [mm];disp.Horizontal Displacement U "
       "[mm];disp.Vertical Displacement V [mm];disp.Out-Of-Plane: W [mm]\r\n",
       "{0};{1};{2};{3};{4};{5}\r\n",
       {"", ""}},
      {",format='davis',unit='mm'",
       "TITLE = \"B0001\"\nVARIABLES = \"x\", \"y\", \"z\", \"Vx\", \"Vy\", \"Vz\", "
       "\"isValid\"\nZONE T=\"Frame 0\", I=6, J=7, K=9, F=POINT\n",
       "{0} {1} {2} {3} {4} {5} {6}\n",
       {"1", "0"}},
      {"",
       "\xEF\xBB\xBFSpecimen 7;;\r\n\r\nUZ;UY;UX;X;Y;Z\r\n",
       "{5};{4};{3};{0};{1};{2}\r\n;;;;;\r\n",
       {"", ""}},
      plain_layout(",displacement_unit='um'", [](auto&, auto& u) { u *= 1000; }),
      plain_layout(",deformed=true", [](auto& x, auto& u) { x += u; }),
      plain_layout(",unit='um',transform=[[0,-1,0,5],[0,0,1,-7],[1,0,0,2],[0,0,0,1]]",
                   [](auto& x, auto& u) {
                     x = 1000 * Eigen::Vector3d(x(2) - 2, 5 - x(0), x(1) + 7);
                     u = 1000 * Eigen::Vector3d(u(2), -u(0), u(1));
                   })};
}

TEST(Measurement, OneSetInEveryLayoutGivesOneModulus) {
  const Scratch folder;
  const Table table = with_noise(block_truth().table, 1e-4, 1);
  const double expected = hard_modulus(block_with(table));
  for (const Layout& layout : layouts()) {
    const Analysis analysis = block_from(folder.write("m.txt", layout.save(table)), layout.keys);
    EXPECT_EQ(measurement_of(analysis).size(), table.lines.size()) << layout.keys;
    EXPECT_EQ(measurement_of(analysis).dropped.failed, (table.lines.size() + 6) / 7) << layout.keys;
    EXPECT_THAT(texts_of(analysis.warnings), testing::IsEmpty()) << layout.keys;
    EXPECT_NEAR(hard_modulus(analysis), expected, 1e-4 * expected) << layout.keys;
  }
}

TEST(Measurement, AKnownHeaderNeedsItsOwnPreset) {
  const Scratch folder;
  for (const Layout& layout : layouts()) {
    if (!layout.keys.starts_with(",format")) continue;
    const Path file = folder.write("m.txt", layout.save(block_truth().table));
    const std::string name = block_from(file, layout.keys).spec.loads[0].measured->format->name;
    EXPECT_THAT([&] { block_from(file, ""); }, refused("give format = \"" + name + "\""));
    EXPECT_THAT(
        [&] { block_from(file, name == "tomowarp" ? ",format='spam'" : ",format='tomowarp'"); },
        refused("has the header of " + name));
  }
}

TEST(Measurement, FailedPointsStoredAsZeroAreDroppedAndCounted) {
  const Table clean = with_noise(block_truth().table, 1e-4, 2);
  Table spoilt = clean;
  for (Index row = 0; row < clean.lines.size(); row += 9) {
    for (Index key = 0; key < 6; ++key)
      spoilt.columns[key].push_back(key < 3 ? clean.columns[key][row] : 0);
    spoilt.lines.push_back(0);
  }
  const Analysis analysis = block_with(spoilt);
  EXPECT_EQ(measurement_of(analysis).dropped.total(), spoilt.lines.size() - clean.lines.size());
  EXPECT_EQ(hard_modulus(analysis), hard_modulus(block_with(clean)));
  EXPECT_EQ(
      measurement_of(block_with(spoilt, {"load.push.measured.keep_zeros=true"})).dropped.total(),
      0);

  // Without noise, a point on the clamped face is truly still.
  set_triple(spoilt, spoilt.lines.size() - 1, 0, {3, 0, 3 - 0.625 / 2});
  EXPECT_EQ(measurement_of(block_with(spoilt)).size(), clean.lines.size() + 1);
}

/// What building the block says of a table that was converted and is declared as plain mm.
std::string complaints_about(const decltype(Layout::convert)& convert) {
  const Scratch folder;
  try {
    const Path file = folder.write(
        "m.csv", plain_layout("", convert).save(with_noise(block_truth().table, 1e-4, 3)));
    return fmt::format("{}", fmt::join(texts_of(block_from(file, "").warnings), "\n"));
  } catch (const InputError& error) {
    return std::string("refused: ") + error.what();
  }
}

TEST(Measurement, AMixUpOfUnitsOrAxesIsNamed) {
  const auto scaled = [](double factor) {
    return [=](auto& x, auto& u) { x *= factor, u *= factor; };
  };
  EXPECT_THAT(complaints_about(scaled(1000)),
              testing::ContainsRegex("refused.*likely in micrometres"));
  EXPECT_THAT(complaints_about(scaled(1e-3)), testing::ContainsRegex("refused.*likely in metres"));
  EXPECT_THAT(complaints_about(in_voxels()), testing::ContainsRegex("refused.*likely in voxels"));
  EXPECT_THAT(complaints_about([](auto& x, auto& u) { x.reverseInPlace(), u.reverseInPlace(); }),
              HasSubstr("swapped axes, with x, y, z in the columns z, y, x"));
  EXPECT_THAT(complaints_about([](auto&, auto& u) { u.reverseInPlace(); }),
              HasSubstr("z and x are likely swapped"));
  EXPECT_THAT(complaints_about([](auto&, auto& u) { u *= 1000; }), HasSubstr("displacement_unit"));
  EXPECT_THAT(complaints_about([](auto&, auto& u) { u *= -1; }),
              HasSubstr("the two scans swapped"));
  EXPECT_EQ(complaints_about(scaled(1)), "");
}

TEST(Measurement, AGridFromOneThatRunsPastTheEdgeShowsBothExtents) {
  const Scratch folder;
  std::string text = "x,y,z,ux,uy,uz\n";
  for (int i = 0; i < 6 * 5 * 7; ++i)
    text += fmt::format("{},{},{},0.001,0,{}\n", 1 + i % 6 * 2, 1 + i / 6 % 5 * 2, 1 + i / 30 * 2,
                        -0.01 * (i - i % 30) / 30);
  const Analysis analysis = block_from(folder.write("m.csv", text), ",unit='voxel',first_index=1");
  // Five by four by six lie in the image, and eight of those in the hole.
  EXPECT_EQ(measurement_of(analysis).size(), 120 - 8);
  EXPECT_THAT(
      describe(analysis.problem),
      HasSubstr("dropped: 98 points, of which 0 failed in the correlation and 98 lie outside"));
  EXPECT_THAT(describe(analysis.problem),
              HasSubstr("x 0.75 to 5.75, y -2.375 to 3.625, z 2.6875 to 10.188 mm"));
  EXPECT_THAT(describe(analysis.problem),
              HasSubstr("the points span x 1 to 6, y -2 to 4, z 3 to 10.5 mm"));
}

TEST(Measurement, ANiftiFieldInRasIsItsMetaImageTwinInLps) {
  const Scratch folder;
  Nifti nifti{.size = {2, 2, 2},
              .pixdim = {1, 1, 1},
              .sform = {-1, -1, 1},
              .shift = {-4, -1, 5},
              .channels = 3,
              .intent = 1006};
  for (int i = 0; i < 24; ++i) nifti.planes.push_back(i < 8 ? 1.0F : i < 16 ? 2.0F : 3.0F);
  const auto first_vector = [&](const Path& file) {
    return to_point(measurement_of(block_from(file, ",format='field'")).used.values.col(0));
  };
  EXPECT_EQ(first_vector(folder.write("a.nii", nifti.file())), (Point{-1, -2, 3}));
  nifti.intent = 1007;
  EXPECT_EQ(first_vector(folder.write("a.nii", nifti.file())), (Point{1, 2, 3}));
  EXPECT_THAT([&] { block_from(folder / "a.nii", ""); }, refused("give format = \"field\""));

  const Table table = with_noise(block_truth().table, 1e-4, 4);
  const Eigen::Vector3d first = triple_at(table, 0, 0);
  const Index count = Index{6} * 7 * 9;
  std::vector<float> vectors(3 * count, std::nanf(""));
  nifti = {{6, 7, 9}, {0.8, 0.8, 0.8}, {-0.8, -0.8, 0.8}, {-first.x(), -first.y(), first.z()}, 3,
           1006,      vectors};
  for (Index row = 0; row < table.lines.size(); ++row) {
    const auto place =
        std::lround(((triple_at(table, row, 0) - first) / 0.8).dot(Eigen::Vector3d(1, 6, 42)));
    for (Index c = 0; c < 3; ++c) {
      vectors.at(3 * place + c) = static_cast<float>(table.columns[3 + c][row]);
      nifti.planes[c * count + place] = (c < 2 ? -1.0F : 1.0F) * vectors[3 * place + c];
    }
  }
  write_image(folder / "a.mha", {.size = nifti.size,
                                 .spacing = nifti.pixdim,
                                 .origin = to_point(first),
                                 .channels = 3,
                                 .voxels = vectors});
  const double expected = hard_modulus(block_with(table));
  EXPECT_NEAR(hard_modulus(block_from(folder / "a.mha", ",format='field'")), expected,
              1e-4 * expected);
  EXPECT_NEAR(hard_modulus(block_from(folder.write("a.nii", nifti.file()), ",format='field'")),
              expected, 1e-4 * expected);
}

TEST(Measurement, AWindowIsTheMeanOverTheSolidVoxelsCentredInIt) {
  const Analysis analysis = block_with(block_truth().table, {"load.push.measured.window=2.2"});
  const fem::Mesh& mesh = analysis.problem.mesh();
  const Measurement& measurement = measurement_of(analysis);
  fem::Field field(mesh.node_count());
  for (Index i = 0; i < 3 * field.size(); ++i)
    field[i / 3][i % 3] = std::sin(static_cast<double>(i * i));
  const Eigen::MatrixXd sampled = measurement.sample(mesh, field);
  for (Index p = 0; p < measurement.size(); ++p) {
    Eigen::Vector4d sum = Eigen::Vector4d::Zero();
    for (fem::Id e = 0; e < mesh.element_count(); ++e) {
      const fem::Location centre{e, {0.5, 0.5, 0.5}};
      if ((to_vector(position(mesh, centre)) - measurement.used.positions.col(p))
              .cwiseAbs()
              .maxCoeff() > 1.1 + 1e-6)
        continue;
      sum += to_vector(interpolate(mesh, field, centre)).homogeneous();
    }
    EXPECT_LT((sampled.col(p) - sum.hnormalized()).norm(), 1e-12);
  }
  const fem::Field spread = measurement.sampler.spread(mesh, measurement.used.values);
  double work = 0;
  for (Index i = 0; i < 3 * field.size(); ++i) work += spread[i / 3][i % 3] * field[i / 3][i % 3];
  EXPECT_NEAR(work, sampled.cwiseProduct(measurement.used.values).sum(), 1e-12);
}

}  // namespace
}  // namespace voxfit::test
