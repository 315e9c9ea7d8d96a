#include "src/read/images/bytes.hpp"

#include <zlib.h>

#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

/// Runs and noise, as a scan has.
std::string scan_like(std::size_t size, std::mt19937& random) {
  std::string bytes;
  while (bytes.size() < size)
    bytes.append(random() % 4 == 0 ? random() % 900 : 1, static_cast<char>(random()));
  bytes.resize(size);
  return bytes;
}

/// By zlib itself. A gzip header gets `extras` bytes.
std::string packed_by_zlib(std::string plain, int level, std::optional<uInt> extras) {
  z_stream stream{};
  deflateInit2(&stream, level, Z_DEFLATED, extras ? MAX_WBITS + 16 : MAX_WBITS, 8,
               Z_DEFAULT_STRATEGY);
  std::vector<Bytef> field(extras.value_or(0));
  gz_header header{};
  header.extra = field.data();
  header.extra_len = field.size();
  if (extras) deflateSetHeader(&stream, &header);
  std::string packed(deflateBound(&stream, plain.size()) + 64, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

images::SharedBytes inflated(const Scratch& folder, const std::string& packed) {
  return images::inflated_bytes(images::stored_bytes(folder.write("a.z", "head" + packed)), 4);
}

TEST(InflatedBytes, AreThoseOfAnyStreamsInARowWithOrWithoutPadding) {
  const Scratch folder;
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    std::string plain;
    std::string packed;
    for (unsigned stream = 0; stream <= 3 * seed; ++stream) {
      const std::string own =
          scan_like(random() % std::array{2, 50, 300'000}[random() % 3], random);
      const auto extras = std::array<std::optional<uInt>, 3>{std::nullopt, 0, 65535}[random() % 3];
      plain += own;
      packed += packed_by_zlib(own, static_cast<int>(random() % 7), extras);
    }
    const auto bytes = inflated(folder, packed + std::string(std::size_t{seed} % 4 * seed, '\0'));
    EXPECT_TRUE(bytes->text(0, plain.size() + 10) == plain) << seed;
    EXPECT_EQ(bytes->known_length(), plain.size()) << seed;
  }
}

TEST(InflatedBytes, AreTheSameInAnyOrder) {
  const Scratch folder;
  std::mt19937 random(1);
  const std::string plain = scan_like(40'000'000, random);
  const auto bytes = inflated(folder, packed_by_zlib(plain, 1, 0));
  for (const std::size_t offset : {39'999'000, 16'777'000, 33'554'432, 5, 20'000'000, 17'000'000})
    EXPECT_TRUE(bytes->text(offset, 3000) == plain.substr(offset, 3000)) << offset;
}

TEST(InflatedBytes, AreRefusedOrRightWhereverTheyAreCutOrChanged) {
  const Scratch folder;
  std::mt19937 random(2);
  const std::string plain = scan_like(9000, random);
  for (const auto extras : {std::optional<uInt>{}, std::optional<uInt>{0}}) {
    const std::string packed = packed_by_zlib(plain, 6, extras);
    for (std::size_t place = 0; place < packed.size(); ++place) {
      SCOPED_TRACE(place);
      EXPECT_THAT([&] { inflated(folder, packed.substr(0, place))->length(SIZE_MAX); },
                  refused("cut off"));
      std::string changed = packed;
      changed[place] = static_cast<char>(changed[place] ^ 1 << place % 8);
      try {
        EXPECT_TRUE(inflated(folder, changed)->text(0, 1 << 20) == plain);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("damaged"));
      }
    }
  }
}

TEST(InflatedBytes, ADamagedLaterStreamIsNoPadding) {
  const Scratch folder;
  const std::string packed = packed_by_zlib("some voxels", 6, 0);
  std::string wrong_sum = packed;
  ++wrong_sum[packed.size() - 6];
  for (const std::string& later : {wrong_sum, packed.substr(0, 11)})
    EXPECT_THAT([&] { inflated(folder, packed + later)->length(SIZE_MAX); }, refused("damaged"));
}

}  // namespace
}  // namespace voxfit::test
