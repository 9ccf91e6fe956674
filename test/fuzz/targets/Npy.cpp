#include "runtime/data/Npy.h"

#include "test/fuzz/Data.h"

void oblea::fuzz::check(std::string_view input) { checkArrayFile(input, rt::data::parseNpy); }
