#include "ea/survival.hpp"

#include <bit>

#include "kernels/launch/launch.hpp"

namespace voxfit::ea {
namespace {

using namespace kernels;

class ByTournament final : public Survival {
 public:
  ByTournament(Device& device, Index everyone)
      : device_(&device),
        wins_(device, everyone),
        group_best_(device, (everyone + Tally::group_size - 1) / Tally::group_size),
        counts_(device, (group_best_.size() + 1) * score_count) {}

  void select(const Individuals& all, const Draws& draws, const Individuals& next,
              double* best) override {
    const Tally tally{group_best_.size(), wins_.data(), counts_.data(), group_best_.data()};
    for_each(*device_, wins_.size(), Tournament{all, draws, wins_.data()});
    for_each(*device_, tally.groups, CountScores{all, tally});
    for_each(*device_, score_count + 1, AccumulateScores{tally, best});
    for_each(*device_, wins_.size(), Survive{all, tally, next});
  }

 private:
  Device* device_;
  Buffer<std::uint8_t> wins_;
  Buffer<double> group_best_;
  Buffer<Id> counts_;
};

class ByDominance final : public Survival {
 public:
  ByDominance(Device& device, Index everyone)
      : device_(&device),
        unranked_(device, (everyone + 63) / 64),
        dominators_(device, unranked_.size() * everyone),
        front_(device, everyone),
        crowding_(device, everyone) {}

  void select(const Individuals& all, const Draws& /*draws*/, const Individuals& next,
              double* best) override {
    const Ranking ranking{all, dominators_.data(), unranked_.data(), front_.data(),
                          crowding_.data()};
    for_each(*device_, dominators_.size(), FindDominators{ranking});
    for (Id front = 0; front < all.parents && count_unranked(ranking) > all.parents; ++front)
      for_each(*device_, front_.size(), PeelFront{ranking, front});
    for_each(*device_, front_.size(), MeasureCrowding{ranking});
    for_each(*device_, front_.size(), SurviveByRank{ranking, next});
    for_each(*device_, 1, LowestSum{next, best});
  }

 private:
  Index count_unranked(const Ranking& ranking) {
    for_each(*device_, unranked_.size(), ListUnranked{ranking});
    Index count = 0;
    for (const Bits word : unranked_.download()) count += std::popcount(word);
    return count;
  }

  Device* device_;
  Buffer<Bits> unranked_;
  Buffer<Bits> dominators_;
  Buffer<Id> front_;
  Buffer<double> crowding_;
};

}  // namespace

std::unique_ptr<Survival> by_tournament(Device& device, Index parents) {
  return std::make_unique<ByTournament>(device, 2 * parents);
}

std::unique_ptr<Survival> by_dominance(Device& device, Index parents) {
  return std::make_unique<ByDominance>(device, 2 * parents);
}

}  // namespace voxfit::ea
