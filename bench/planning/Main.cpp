// Times building a DAG, and then planning it: fusion, the arena and the schedule, without LLVM.
#include "test/unit/Dags.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

int main() {
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;
  oblea::testing::TestContext context;
  llvm::outs() << "  nodes  building us  planning us   (medians)\n";
  for (int64_t layers : {10, 100, 1000}) {
    std::vector<double> building;
    std::vector<double> planning;
    size_t nodes = 0;
    for (int64_t round = 0; round < 20000 / layers; ++round) {
      Clock::time_point start = Clock::now();
      oblea::testing::TestDag test(context);
      test.finish(test.layers(test.argument({64, 32}), layers));
      Clock::time_point built = Clock::now();
      nodes = test.dag.size();
      test.plan();
      building.push_back(Microseconds(built - start).count());
      planning.push_back(Microseconds(Clock::now() - built).count());
    }
    llvm::sort(building);
    llvm::sort(planning);
    llvm::outs() << llvm::formatv("{0,7} {1,12:F0} {2,12:F0}\n", nodes,
                                  building[building.size() / 2], planning[planning.size() / 2]);
  }
}
