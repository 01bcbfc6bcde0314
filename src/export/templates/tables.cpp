constexpr bool ForNvptx = @NVPTX@;
/// Whether any function of three words' bits is one instruction.
constexpr bool HasTruthTables = @LOOKUP@;
constexpr unsigned MaxVariables = @VARIABLES@;

/// Sum is a + b + c and Diff is a - b - c, with a Boolean c. Carry and Borrow
/// are what comes out of them, so (Borrow a b false) is a < b.
enum class Op : uint8_t {
  @NAMES@,
  Input, Word, Bool
};

const OpInfo Operators[] = {
@OPERATORS@
    {"", 0, false, 0, Intrinsic::not_intrinsic},
    {"", 0, false, 0, Intrinsic::not_intrinsic},
    {"", 0, false, 0, Intrinsic::not_intrinsic},
};

/// What one instruction does in place of several operators.
const std::vector<const char *> ShapeTexts = {
@SHAPES@
};

/// A left side, a right side, then any conditions. The first that matches is applied.
const std::vector<const char *> RuleTexts = {
@RULES@};
