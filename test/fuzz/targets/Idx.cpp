#include "runtime/data/Idx.h"

#include "test/fuzz/Data.h"

void oblea::fuzz::check(std::string_view input) { checkArrayFile(input, rt::data::parseIdx); }
