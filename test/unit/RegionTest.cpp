#include "runtime/tensor/Region.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace oblea::rt {
namespace {

Region randomRegion(std::mt19937 &random) {
  auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  Region region{.start = 4 * below(12), .type = below(8) ? DType::Float32 : DType::Float64};
  for (int64_t axes = below(4); axes > 0; --axes)
    region.layout.append(1 + below(4), below(16) - 3);
  return region;
}

std::set<int64_t> addressesOf(const Region &region, int64_t bytesEach) {
  std::set<int64_t> addresses;
  for (int64_t i = 0; i < region.layout.size(); ++i)
    for (int64_t byte = 0; byte < bytesEach; ++byte)
      addresses.insert(region.start + region.layout.offsetOf(i) * byteSize(region.type) + byte);
  return addresses;
}

TEST(Region, OverlapAndContainmentAgreeWithListingTheAddresses) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int interleaved = 0;
  int contained = 0;
  for (int round = 0; round < 30'000; ++round) {
    Region left = randomRegion(random);
    Region right = randomRegion(random);
    std::set<int64_t> bytes = addressesOf(left, byteSize(left.type));
    bool meets = std::ranges::any_of(addressesOf(right, byteSize(right.type)),
                                     [&](int64_t address) { return bytes.contains(address); });
    ASSERT_EQ(overlap(left, right), meets) << "round " << round;
    bool inside = left.type == right.type && !mayOverlapItself(left.layout) &&
                  std::ranges::includes(addressesOf(left, 1), addressesOf(right, 1));
    ASSERT_EQ(contains(left, right), inside) << "round " << round;
    Ownership found = findOwners(std::array{left, right});
    ASSERT_EQ(found.clash || found.owners[0] == found.owners[1], meets) << "round " << round;
    interleaved += !meets && left.low() < right.high() && right.low() < left.high();
    contained += inside && right.layout.size() > 1;
  }
  EXPECT_GT(interleaved, 1000);
  EXPECT_GT(contained, 100);
}

} // namespace
} // namespace oblea::rt
