#include "src/write/csv_writer.hpp"
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

using testing::ElementsAre;

Table read(const std::string& text) {
  const Scratch folder;
  return read_table(folder.write("t.csv", text), {{"x"}, {"y"}, {"ux"}});
}

TEST(Table, EveryWayOfSavingGivesTheSameNumbers) {
  for (const char* text : {
           "x,y,ux\n1.5,2,-0.25\n3,4,0.001\n",
           "\xEF\xBB\xBFx,y,ux\r\n1.5,2,-0.25\r\n3,4,1e-3",
           "x,y,ux\r1.5,2,-0.25\r3,4,1.0E-03\r",
           "UX;Y;X\n-0,25;2;1,5\n0,001;4;3\n",
           "x\ty\tux\t\n1.5\t2\t-0.25\t\n+3\t4\t.001\t\n",
           "  x   y    ux\n 1.5  2  -0.25\n   3  4  0.001\n",
           "Specimen 7 in x and y,,\n\n\"x\", \"y\", \"ux\"\n1.5, 2, -0.25\n,,\n\n3, 4, 0.001\n\n",
           "sep=;\nx;y;ux\n1.5;2;\u22120.25\n# a remark\n3;4;0.001\n",
           "# x,y,ux\n1.5,2,-0.25\n3,4,0.001\n",
           ",x,y,note,ux\n0,\"1,5\",2,\"a, b\",\"-0,25\"\n1,3,4,,\"0,001\"\n",
       }) {
    EXPECT_THAT(read(text).columns,
                ElementsAre(ElementsAre(1.5, 3), ElementsAre(2, 4), ElementsAre(-0.25, 0.001)))
        << text;
  }
}

TEST(Table, BlanksAreNaNAndNeverZero) {
  EXPECT_THAT(read("ux,x,y\n,1,2\nNaN,1,2\n#N/A,1,2\n").columns[2],
              testing::AllOf(testing::SizeIs(3), testing::Each(testing::IsNan())));
}

TEST(Table, FaultsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "the file is empty"},
      {"x,y,ux\n", "no rows"},
      {"x,y,u\n1,2,3\n", "no header line has the column 'ux'; the nearest is \"x,y,u\""},
      {"x,y,ux\n1,2,3\n4,5",
       "t.csv:3: the row has 2 fields and the header 3; is the file cut off?"},
      {"x,y,ux\n1,5,2,0,3\n", "decimal marks"},
      {"x,y,ux\n1,2,3\n\n1,two,3\n", "t.csv:4: 'two' in the column 'y' is not a number"},
      {"x;y;ux\n1.234;2;0,5\n", "both decimal points and commas"},
      {"X,x,y,ux\n1,1,2,3\n", "2 columns are headed 'x'"},
      {std::string("x\0,\0y\0", 6), "not plain text"}};
  for (const auto& fault : faults) EXPECT_THAT([&] { read(fault.first); }, refused(fault.second));
}

TEST(Table, WrittenHeadingsStayTextAndNumbersExact) {
  const Scratch folder;
  CsvWriter writer(folder / "t.csv", {"=1+1", "a,\"b\"", "plain"});
  writer.add_row({0.1 + 0.2, 1e-300, std::nan("")});
  writer.finish();
  EXPECT_EQ(folder.read("t.csv"), "'=1+1,\"a,\"\"b\"\"\",plain\n0.30000000000000004,1e-300,nan\n");
}

}  // namespace
}  // namespace voxfit::test
