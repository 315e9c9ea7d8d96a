// What the library tells of a stored result.
#include <gmock/gmock.h>

#include "src/write/stored_result.hpp"

namespace voxfit::test {
namespace {

TEST(StoredOutcome, HasTheBudgetAndEachLoadsParameters) {
  const voxfit::Outcome outcome = outcome_of(R"({"warnings": [], "converged": true,
    "parameters": {
      "a.E": {"value": 9, "std": 3, "total_std": 5, "budget": {"noise": 3, "surface": 4}},
      "b.E": {"value": 1, "std": null, "total_std": null, "budget": {"noise": null}},
      "c.E": {"value": 1, "std": 2}},
    "loads": {"one": {"parameters": {"a.E": {"value": 8, "std": 1}}}, "two": {}}})");
  const ErrorBudget budget = outcome.budget("a.E").value();
  EXPECT_EQ(budget.total_std, 5);
  EXPECT_THAT(budget.parts,
              testing::ElementsAre(testing::Pair("noise", 3), testing::Pair("surface", 4)));
  EXPECT_EQ(outcome.budget("b.E").value().total_std, HUGE_VAL);
  EXPECT_FALSE(outcome.budget("c.E"));
  EXPECT_THROW(outcome.budget("d.E"), std::invalid_argument);

  EXPECT_EQ(outcome.load_parameters("one").at("a.E").value, 8);
  EXPECT_THAT(outcome.load_parameters("two"), testing::IsEmpty());
  EXPECT_THROW(outcome.load_parameters("three"), std::invalid_argument);
}

}  // namespace
}  // namespace voxfit::test
