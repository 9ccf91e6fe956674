include "mlir-dialects/Dialect.td"

// One kind of `oblea.map`. `MapInfo` in MapInfo.h describes the fields.
class Oblea_Map<string name, int arity, string elements, string gives = "Same", int cost = 1,
                int integerCost = cost, bit isLong = false, bit branches = false,
                string policyName = !if(!or(!eq(elements, "Any"), !eq(elements, "Floats")), name, "")> {
  string spelling = name;
  string enumerator = !toupper(!substr(name, 0, 1)) # !substr(name, 1);
  bit isFunction = false;
  string info = "{" # arity # ", MapInfo::" # elements # ", MapInfo::" # gives # ", " # cost # ", " #
                integerCost # ", " # !if(isLong, "true", "false") # ", " #
                !if(branches, "true", "false") # ", \"" # policyName # "\"}";
}

// A function of one float, whose code is the function of that name in passes/scalar/.
class Oblea_Function<string name, int cost, bit branches = false, string policyName = name>
    : Oblea_Map<name, 1, "Floats", "Same", cost, cost, true, branches, policyName> {
  let isFunction = true;
}

defset list<Oblea_Map> Oblea_Maps = {
  def : Oblea_Map<"add", 2, "Any">;
  def : Oblea_Map<"sub", 2, "Any">;
  def : Oblea_Map<"mul", 2, "Any">;
  def : Oblea_Map<"multiplyAdd", 3, "Floats", policyName = "">;
  def : Oblea_Map<"div", 2, "Any", cost = 5, integerCost = 64>;
  def : Oblea_Map<"rem", 2, "Any", cost = 64>;
  def : Oblea_Map<"min", 2, "Any">;
  def : Oblea_Map<"max", 2, "Any">;
  def : Oblea_Map<"pow", 2, "Floats", cost = 64, isLong = true, branches = true>;
  def : Oblea_Map<"chain", 2, "Any">;
  def : Oblea_Map<"chainBoth", 2, "Any">;
  def : Oblea_Map<"chainDiv", 2, "Floats", cost = 6, policyName = "div">;
  def : Oblea_Map<"chainRatio", 3, "Floats", cost = 12, policyName = "div">;
  def : Oblea_Map<"and", 2, "Integers">;
  def : Oblea_Map<"or", 2, "Integers">;
  def : Oblea_Map<"xor", 2, "Integers">;
  def : Oblea_Map<"shl", 2, "Integers">;
  def : Oblea_Map<"shr", 2, "Integers">;
  def : Oblea_Map<"random", 2, "Int64", cost = 64>;
  def : Oblea_Map<"lt", 2, "Any", gives = "Boolean">;
  def : Oblea_Map<"le", 2, "Any", gives = "Boolean">;
  def : Oblea_Map<"eq", 2, "Any", gives = "Boolean">;
  def : Oblea_Map<"ne", 2, "Any", gives = "Boolean">;
  def : Oblea_Map<"neg", 1, "Any">;
  def : Oblea_Map<"abs", 1, "Any">;
  def : Oblea_Map<"floor", 1, "Any">;
  def : Oblea_Map<"ceil", 1, "Any">;
  def : Oblea_Map<"round", 1, "Any">;
  def : Oblea_Map<"sqrt", 1, "Floats", cost = 5>;
  def : Oblea_Function<"exp", cost = 16>;
  def : Oblea_Function<"log", cost = 16>;
  def : Oblea_Function<"log1p", cost = 24>;
  def : Oblea_Function<"expm1", cost = 24>;
  def : Oblea_Function<"sin", cost = 64, branches = true>;
  def : Oblea_Function<"cos", cost = 64, branches = true>;
  def : Oblea_Function<"tan", cost = 64, branches = true>;
  def : Oblea_Function<"tanh", cost = 24>;
  def : Oblea_Function<"erf", cost = 24>;
  def : Oblea_Function<"exp2", cost = 64, policyName = "">;
  def : Oblea_Function<"log2", cost = 64>;
  def : Oblea_Function<"log10", cost = 64>;
  def : Oblea_Function<"asin", cost = 24>;
  def : Oblea_Function<"acos", cost = 24>;
  def : Oblea_Function<"atan", cost = 24>;
  def : Oblea_Function<"sinh", cost = 24>;
  def : Oblea_Function<"cosh", cost = 24>;
  def : Oblea_Function<"asinh", cost = 48>;
  def : Oblea_Function<"acosh", cost = 48>;
  def : Oblea_Function<"atanh", cost = 32>;
  def : Oblea_Function<"erfc", cost = 64>;
  def : Oblea_Function<"erfinv", cost = 64, branches = true>;
  def : Oblea_Function<"lgamma", cost = 64, branches = true>;
  def : Oblea_Function<"digamma", cost = 64, branches = true>;
  def : Oblea_Map<"atan2", 2, "Floats", cost = 32, isLong = true>;
  def : Oblea_Map<"hypot", 2, "Floats", cost = 16>;
  def : Oblea_Map<"bitcast", 1, "Any", gives = "SameWidth", policyName = "">;
  def : Oblea_Map<"cast", 1, "Any", gives = "AnyElement", policyName = "">;
  def : Oblea_Map<"select", 3, "Any">;
}

def Oblea_MapKind
    : Oblea_Enum<"MapKind", "elementwise primitive", !foreach(map, Oblea_Maps, map.spelling)>;

def Oblea_MapOp : Oblea_Op<"map", [Pure, Oblea_HasRules]> {
  let summary = "an elementwise primitive";
  let description = [{
    Rounds once, to the result type, and is never contracted with a neighbour. In a DAG each operand
    has the result's shape or rank 0.

    `multiplyAdd(a, b, c)` is `a * b + c` as a matrix product rounds it: once, if the target has FMA.
    `min` and `max` propagate NaN. `chain(g, d)` is `g * d`, except that it is 0 where `g` is 0;
    `chainBoth` is 0 where either is. `chainDiv(g, x)` is `g / x`, and 0 where `g` is 0.
    `chainRatio(g, y, x)` is `g * y / x`, and 0 where `g` or `y` is; it rounds twice, in an order that
    stays in range if the result does. `random(seed, counter)` gives 64 bits of Philox-4x32-10.
    Integer division by zero fails in host code and gives 0 in a kernel, which a check precedes.
    `bitcast` keeps the bits of a number and changes its type.
  }];
  let arguments = (ins Oblea_MapKind:$kind, Variadic<AnyType>:$inputs);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$kind `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
  let hasVerifier = 1;
  // The records above, for C++: as a table, and as a macro that visits each function.
  let extraClassDeclaration =
      "static constexpr MapInfo infos[] = {" #
      !interleave(!foreach(map, Oblea_Maps, map.info), ", ") # "};\n" #
      "#define OBLEA_MATH_FUNCTIONS(VISIT) " #
      !interleave(!foreach(map, !filter(each, Oblea_Maps, each.isFunction),
                           "VISIT(" # map.enumerator # ", " # map.spelling # ")"), " ") # "\n";
}
