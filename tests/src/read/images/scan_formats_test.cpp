#include "src/studies/solve.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/formats.hpp"

namespace voxfit::test {
namespace {

/// Writes a folder of slices, and returns its name.
std::string save_slices(const Scratch& folder, const std::string& name, const std::string& pattern,
                        Index count, const std::function<std::string(Index)>& slice) {
  create_directory(folder / name);
  for (Index z = 0; z < count; ++z)
    folder.write(name + "/" + fmt::format(fmt::runtime(pattern), z + 1), slice(z));
  return name;
}

std::string save_tiffs(const Scratch& folder, const Image& image) {
  return save_slices(folder, "tiffs", "{}.tif", image.size[2],
                     [&](Index z) { return tiff_file(slice_of(image, z)); });
}

/// In an order that is not the slices'.
std::string save_dicom(const Scratch& folder, const std::string& name, const Image& image) {
  return save_slices(folder, name, "IM{}", image.size[2],
                     [&](Index z) { return dicom_file(image, z * 7 % image.size[2]); });
}

/// `keys` go into [image].
LoadSolution solve_scan(const Scratch& folder, const std::string& file,
                        const std::string& keys = "") {
  const Case spec = parse_case(fmt::format(R"(image = {{ file = "{}"{} }}
material = {{ a = {{ label = 1, E = 9000, nu = 0.25 }}, b = {{ label = 2, E = 500, nu = 0.4 }} }}
load.a.boundary.bottom = {{ face = "z-", displacement = {{ x = 0, y = 0, z = 0 }} }}
load.a.boundary.top = {{ face = "z+", displacement = {{ x = 0.01, z = -0.05 }} }})",
                                           file, keys),
                               folder / "case.toml");
  return solve(read_analysis(spec), given_materials(spec, {}), *kernels::open_cpu(1)).loads[0];
}

TEST(ScanFormats, OneBlockInEveryFormatGivesOneField) {
  const Scratch folder;
  const Image block = lopsided_block();
  const std::string spacing = ", spacing = [0.5, 0.75, 0.625]";
  std::vector<std::pair<std::string, std::string>> scans;
  const auto saved = [&](const std::string& name, const std::string& bytes) {
    return folder.write(name, bytes).filename().string();
  };

  for (const char* name : {"a.mha", "a.nii.gz", "a.nrrd", "a.mrc"}) {
    write_image(folder / name, block);
    scans.emplace_back(name, "");
  }
  const std::array types{"uint8", "int8",   "uint16", "int16",   "uint32",
                         "int32", "uint64", "int64",  "float32", "float64"};
  for (Index i = 0; i < 2 * types.size(); ++i) {
    const auto type = static_cast<PixelType>(i / 2);
    const bool big = i % 2 == 1;
    scans.emplace_back(saved(fmt::format("{}.TIF", i), tiff_file(block, {type, big})), spacing);
    scans.emplace_back(
        saved(fmt::format("{}.raw", i), "head" + pixel_bytes(block, type, big)),
        fmt::format("{}, shape = [10, 8, 12], type = '{}', byte_order = '{}', header_bytes = 4",
                    spacing, types[i / 2], big ? "big" : "little"));
  }
  scans.emplace_back(
      saved("imagej.tif",
            tiff_file(block, {PixelType::uint16, true, true,
                              "ImageJ=1.53\nimages=12\nslices=12\nunit=mm\nspacing=0.625\n"})),
      "");
  scans.emplace_back(save_tiffs(folder, block), spacing);
  scans.emplace_back(save_slices(folder, "pngs", "scan_2_{:03}.png", 12,
                                 [&](Index z) { return png_file(slice_of(block, z)); }),
                     spacing);
  scans.emplace_back(save_slices(folder, "bmps", "rec{}.BMP", 12,
                                 [&](Index z) { return bmp_file(slice_of(block, z)); }) +
                         "/rec*",
                     spacing);
  scans.emplace_back(save_dicom(folder, "axial", block), "");
  scans.emplace_back(
      save_dicom(folder, "sagittal", stored_otherwise(block, {1, 2, 0}, {false, true, false})), "");
  write_parosol(folder / "a.h5", block);
  scans.emplace_back("a.h5", spacing);

  const LoadSolution expected = solve_scan(folder, "a.mha");
  for (const auto& [file, keys] : scans) {
    const LoadSolution solution = solve_scan(folder, file, keys);
    ASSERT_EQ(solution.displacements.size(), expected.displacements.size()) << file;
    EXPECT_LT(relative_difference(solution.displacements, expected.displacements), 1e-6) << file;
    EXPECT_NEAR(solution.reactions[1][2] / expected.reactions[1][2], 1, 1e-6) << file;
  }
  for (const char* file : {"0.TIF", "tiffs", "pngs", "bmps"}) {
    EXPECT_THAT([&] { solve_scan(folder, file); }, refused("gives no voxel size"));
  }
  EXPECT_EQ(read_image(folder / "a.h5").spacing, (Point{0.5, 0.5, 0.5}));
  EXPECT_THAT(
      [&] { solve_scan(folder, "0.raw", spacing + ", shape = [10, 8, 11], type = 'uint8'"); },
      refused("has 964 bytes"));
  EXPECT_THAT([&] { solve_scan(folder, "0.raw", spacing); }, refused("needs its 'shape'"));
}

TEST(ScanFormats, PixelSpacingStartsWithTheRows) {
  const Scratch folder;
  Image block = lopsided_block();
  block.spacing = {0.1, 0.2, 0.3};
  ASSERT_THAT(dicom_file(block, 0), testing::HasSubstr("0.2\\0.1"));
  const Image read = read_image(folder / save_dicom(folder, "ct", block));
  EXPECT_THAT(read.spacing.value(), testing::Pointwise(testing::DoubleNear(1e-12), *block.spacing));
  EXPECT_EQ(read.origin, block.origin);
  write_image(folder / "twin.mha", block);
  EXPECT_NEAR(solve_scan(folder, "ct").reactions[1][2],
              solve_scan(folder, "twin.mha").reactions[1][2], 1e-6);
}

TEST(ScanFormats, ABrokenDicomSeriesIsRefused) {
  const Scratch folder;
  const Image block = lopsided_block();
  const auto read = [&] { read_image(folder / "ct"); };
  save_dicom(folder, "ct", block);
  const std::string whole = folder.read("ct/IM2");
  folder.write("ct/IM2", whole.substr(0, whole.size() - 30));
  EXPECT_THAT(read, refused("IM2"));
  folder.write("ct/IM2", dicom_file(block, 7, "1.2.4"));
  EXPECT_THAT(read, refused("not of one series"));
  folder.write("ct/IM2", whole);
  folder.write("ct/copy", whole);
  EXPECT_THAT(read, refused("a slice is repeated"));
  remove(folder / "ct/copy");
  remove(folder / "ct/IM2");
  EXPECT_THAT(read, refused("a slice is missing"));
}

TEST(ScanFormats, ADicomFileCutAnywhereIsRefused) {
  const Scratch folder;
  const std::string whole = dicom_file(lopsided_block(), 0);
  for (Index size = 0; size < whole.size(); size += 3) {
    EXPECT_THAT([&] { read_image(folder.write("a.dcm", whole.substr(0, size))); }, refused("a.dcm"))
        << size;
  }
}

TEST(ScanFormats, SlicesAreInNumericOrderAndAGapIsNamed) {
  const Scratch folder;
  const Image block = lopsided_block();
  save_tiffs(folder, block);
  for (const char* litter : {"Thumbs.db", "._3.tif", "scan.log"})
    folder.write(std::string("tiffs/") + litter, "litter");
  EXPECT_TRUE(read_image(folder / "tiffs").voxels == block.voxels);
  folder.write("tiffs/7.tif",
               tiff_file(make_image({3, 3, 1}, {1, 1, 1}, [](Index, Index, Index) { return 1; })));
  EXPECT_THAT([&] { read_image(folder / "tiffs"); }, refused("7.tif: has 3 x 3 x 1 pixels"));
  remove(folder / "tiffs/7.tif");
  EXPECT_THAT([&] { read_image(folder / "tiffs"); },
              refused("slice 7 is missing: there is a gap between 6.tif and 8.tif"));
}

TEST(ScanFormats, AStackNeverLosesSlices) {
  const Scratch folder;
  const Image eight = make_image(
      {5, 4, 8}, {1, 1, 1}, [](Index x, Index y, Index z) { return static_cast<int>(x + y * z); });
  const std::string stack =
      tiff_file(eight, {.one_directory = true, .description = "ImageJ=1.53\nimages=8\n"});
  EXPECT_TRUE(read_image(folder.write("a.tif", stack)).voxels == eight.voxels);
  for (const std::string& whole : {stack, tiff_file(eight)}) {
    for (const Index size : {Index{6}, whole.size() / 2, whole.size() - 1}) {
      EXPECT_THAT([&] { read_image(folder.write("a.tif", whole.substr(0, size))); },
                  refused("cut off"))
          << size;
    }
  }
  for (const auto& [name, whole] : {std::pair("a.png", png_file(slice_of(eight, 3))),
                                    {"a.bmp", bmp_file(slice_of(eight, 3))}}) {
    const Path file = folder.write(name, whole.substr(0, whole.size() - 25));
    EXPECT_THAT([&] { read_image(file); }, refused("cut off")) << name;
  }
}

TEST(ScanFormats, ANiftiWithTwoVoxelSizesNamesBoth) {
  const Scratch folder;
  const Nifti nifti{.size = {2, 2, 2},
                    .pixdim = {0.8, 0.8, 0.8},
                    .sform = {1, 1, 1},
                    .planes = {1, 1, 1, 1, 2, 2, 2, 2}};
  for (const char qform_code : {'\0', '\1'}) {
    folder.write("a.nii", nifti.file().replace(252, 1, 1, qform_code));
    EXPECT_THAT([&] { solve_scan(folder, "a.nii"); },
                refused("1 x 1 x 1 by its sform and 0.8 x 0.8 x 0.8 by its pixdim"));
  }
  EXPECT_LT(solve_scan(folder, "a.nii", ", spacing = 0.8").reactions[1][2], 0);
}

}  // namespace
}  // namespace voxfit::test
