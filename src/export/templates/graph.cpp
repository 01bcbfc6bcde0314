//===-- Expressions over 32-bit words and Booleans ------------------------===//

/// `$n` is a variable, and `#n` one that matches constants only.
struct Pattern {
  Op Kind = Op::Input;
  uint32_t Number = 0;
  bool OnlyConstants = false;
  std::vector<Pattern> Args;

  /// Reads one pattern off the front of `Text`.
  static Pattern read(StringRef &Text) {
    Text = Text.ltrim("( )");
    StringRef Token = Text.take_front(Text.find_first_of(" )"));
    Text = Text.drop_front(Token.size()).ltrim(')');
    Pattern P;
    if (Token == "true" || Token == "false") {
      P.Kind = Op::Bool;
      P.Number = Token == "true";
    } else if (isAlpha(Token[0])) {
      P.Kind = Op(find_if(Operators, [&](auto &O) { return O.Name == Token; }) - Operators);
      for (unsigned I = 0; I < info(P.Kind).Arity; ++I)
        P.Args.push_back(read(Text));
    } else {
      P.OnlyConstants = Token.consume_front("#");
      P.Kind = P.OnlyConstants || Token.consume_front("$") ? Op::Input : Op::Word;
      Token.getAsInteger(0, P.Number);
    }
    return P;
  }
};

struct Rule {
  Pattern Left, Right;
  std::vector<Pattern> Conditions;
};

/// The rules whose left side starts with `Root`.
ArrayRef<Rule> rulesFor(Op Root) {
  static const auto ByRoot = [] {
    std::array<std::vector<Rule>, std::size(Operators)> ByRoot;
    for (StringRef Text : RuleTexts) {
      Rule R{Pattern::read(Text), Pattern::read(Text), {}};
      while (!Text.empty())
        R.Conditions.push_back(Pattern::read(Text));
      ByRoot[unsigned(R.Left.Kind)].push_back(std::move(R));
    }
    return ByRoot;
  }();
  return ByRoot[unsigned(Root)];
}

struct Node {
  Op Kind;
  /// A constant's value, or which word of `Source` an input is.
  uint32_t Number;
  Value *Source;
  SmallVector<Node *, 3> Args;
  /// Operands have lower numbers than their users.
  size_t Id;
  KnownBits Bits;
  /// What the rules made of this node.
  Node *Best = nullptr;
  /// This node and those rewritten to it. A rule may match any of them, so one
  /// rewrite does not hide another: a compare still sees the sum it tests.
  SmallVector<Node *, 2> Spellings;

  bool isConstant() const { return Kind == Op::Word || Kind == Op::Bool; }
  bool is(uint32_t Constant) const { return isConstant() && Number == Constant; }
  bool adds() const { return Kind == Op::Sum || Kind == Op::Carry; }
  bool isAdder() const { return adds() || Kind == Op::Diff || Kind == Op::Borrow; }
  Op valueOp() const { return adds() ? Op::Sum : Op::Diff; }
  Op flagOp() const { return adds() ? Op::Carry : Op::Borrow; }
};

KnownBits knownFlag(bool Always, bool Possible) {
  return Always == Possible ? KnownBits::makeConstant(APInt(1, Always)) : KnownBits(1);
}

/// The known bits of a result, which also folds constants.
KnownBits knownBits(Op Kind, ArrayRef<Node *> Args) {
  const KnownBits &A = Args.front()->Bits, &B = Args[Args.size() > 1]->Bits, &C = Args.back()->Bits;
  auto Least = [](const KnownBits &K) { return K.getMinValue().getZExtValue(); };
  auto Most = [](const KnownBits &K) { return K.getMaxValue().getZExtValue(); };
  auto Word = [](uint32_t N) { return KnownBits::makeConstant(APInt(32, N)); };
  switch (Kind) {
  case Op::Not: case Op::BoolNot: return A ^ KnownBits::makeConstant(APInt::getAllOnes(A.getBitWidth()));
  case Op::And: case Op::BoolAnd: return A & B;
  case Op::Or: return A | B;
  case Op::Xor: case Op::BoolXor: return A ^ B;
  case Op::Sum: return KnownBits::computeForAddCarry(A, B, C);
  case Op::Diff: return KnownBits::computeForSubBorrow(A, B, C);
  case Op::Mul: return KnownBits::mul(A, B);
  case Op::UMin: return KnownBits::umin(A, B);
  case Op::UMax: return KnownBits::umax(A, B);
  case Op::SMin: return KnownBits::smin(A, B);
  case Op::SMax: return KnownBits::smax(A, B);
  case Op::Select: return !A.isConstant() ? B.intersectWith(C) : A.isZero() ? C : B;
  case Op::Eq: return knownFlag(KnownBits::eq(A, B).value_or(false), KnownBits::eq(A, B).value_or(true));
  case Op::Carry: return knownFlag((Least(A) + Least(B) + Least(C)) >> 32, (Most(A) + Most(B) + Most(C)) >> 32);
  case Op::Borrow: return knownFlag(Most(A) < Least(B) + Least(C), Least(A) < Most(B) + Most(C));
  case Op::SignedBorrow: {
    KnownBits X = A ^ Word(1u << 31), Y = B ^ Word(1u << 31);
    return knownFlag(Most(X) < Least(Y) + Least(C), Least(X) < Most(Y) + Most(C));
  }
  default: break;
  }
  if (!C.isConstant())
    return KnownBits(32);
  const APInt &Last = C.getConstant();
  unsigned Count = Last.getLimitedValue(32);
  switch (Kind) {
  case Op::Shl: return Count == 32 ? Word(0) : KnownBits::shl(A, B);
  case Op::Lshr: return Count == 32 ? Word(0) : KnownBits::lshr(A, B);
  case Op::Ashr: return KnownBits::ashr(A, Word(std::min(Count, 31u)));
  case Op::Funnel: return A.concat(B).extractBits(32, Last.getZExtValue() & 31);
  case Op::Popcount: return Word(Last.popcount());
  case Op::Clz: return Word(Last.countl_zero());
  case Op::Ctz: return Word(Last.countr_zero());
  case Op::Reverse: return A.reverseBits();
  default: return KnownBits(32);
  }
}

using Bindings = std::array<Node *, MaxVariables>;
using Goals = SmallVector<std::pair<const Pattern *, Node *>, 8>;

/// Tries each way to meet all goals until `Accept` takes one. `Forms` gives the
/// nodes that an operator in a pattern may match for a value.
bool match(Goals Pending, Bindings Bound, function_ref<ArrayRef<Node *>(Node *const &)> Forms,
           function_ref<bool(const Bindings &)> Accept) {
  if (Pending.empty())
    return Accept(Bound);
  auto [P, N] = Pending.pop_back_val();
  if (P->Kind == Op::Input) {
    Node *&Slot = Bound[P->Number];
    if ((Slot && Slot != N) || (P->OnlyConstants && !N->isConstant()))
      return false;
    Slot = N;
    return match(Pending, Bound, Forms, Accept);
  }
  if (P->Args.empty())
    return N->is(P->Number) && match(Pending, Bound, Forms, Accept);
  // A copy, as `Accept` may add spellings.
  for (Node *Form : SmallVector<Node *>(Forms(N)))
    for (unsigned Swap = 0; Form->Kind == P->Kind && Swap <= info(P->Kind).Commutes; ++Swap) {
      Goals Next = Pending;
      for (unsigned I = 0; I < P->Args.size(); ++I)
        Next.push_back({&P->Args[I], Form->Args[I < 2 ? I ^ Swap : I]});
      if (match(Next, Bound, Forms, Accept))
        return true;
    }
  return false;
}

/// Shares equal nodes, and rewrites each as it is made. A node is rewritten
/// once, and depth and size are bounded, so any rule set terminates.
class Graph {
  static constexpr unsigned MaxDepth = 24, MaxSpellings = 6, MaxNodes = 1 << 16;
  using Key = std::tuple<Op, uint32_t, Value *, SmallVector<Node *, 3>>;
  std::deque<Node> Nodes;
  std::map<Key, Node *> Index;
  unsigned Depth = 0;

  Node *add(Key K, KnownBits Bits) {
    Node *&N = Index[K];
    if (!N) {
      auto &[Kind, Number, Source, Args] = K;
      N = &Nodes.emplace_back(Node{Kind, Number, Source, Args, Nodes.size(), Bits, nullptr, {}});
      N->Spellings.push_back(N->Best = N);
    }
    return N;
  }

  Node *build(const Pattern &P, const Bindings &Bound) {
    if (P.Args.empty())
      return P.Kind == Op::Input ? Bound[P.Number] : constant(APInt(P.Kind == Op::Bool ? 1 : 32, P.Number));
    SmallVector<Node *, 3> Args;
    for (const Pattern &Arg : P.Args)
      Args.push_back(build(Arg, Bound));
    return make(P.Kind, Args);
  }

  bool apply(const Rule &R, Node *N) {
    auto Accept = [&](const Bindings &Bound) {
      return all_of(R.Conditions, [&](auto &C) { return build(C, Bound)->is(1); }) &&
             (N->Best = build(R.Right, Bound)) != N;
    };
    if (!match({{&R.Left, N}}, {}, [](Node *V) { return ArrayRef<Node *>(V->Spellings); }, Accept))
      return false;
    if (!R.Right.Args.empty() && !N->Best->Args.empty() && N->Best->Spellings.size() < MaxSpellings)
      N->Best->Spellings.push_back(N);
    return true;
  }

public:
  /// Applies only rules that leave a constant or an operand, as llc would.
  const bool OnlyFolds;
  explicit Graph(bool OnlyFolds) : OnlyFolds(OnlyFolds) {}

  Node *constant(const APInt &C) {
    Op Kind = C.getBitWidth() == 1 ? Op::Bool : Op::Word;
    return add({Kind, uint32_t(C.getZExtValue()), nullptr, {}}, KnownBits::makeConstant(C));
  }
  Node *word(uint32_t N) { return constant(APInt(32, N)); }
  Node *boolean(bool B) { return constant(APInt(1, B)); }
  Node *input(Value *V, unsigned Word, unsigned Width) { return add({Op::Input, Word, V, {}}, KnownBits(Width)); }

  Node *find(Op Kind, const SmallVector<Node *, 3> &Args) const {
    auto Found = Index.find({Kind, 0, nullptr, Args});
    return Found == Index.end() ? nullptr : Found->second;
  }

  Node *make(Op Kind, SmallVector<Node *, 3> Args) {
    if (Kind == Op::BoolNot && Args[0]->Kind == Op::BoolNot)
      return Args[0]->Args[0];
    auto Rank = [](Node *N) { return std::pair(N->isConstant(), N->Id); };
    if (info(Kind).Commutes && Rank(Args[1]) < Rank(Args[0]))
      std::swap(Args[0], Args[1]);
    if (Node *Known = find(Kind, Args))
      return Known->Best;
    KnownBits Bits = knownBits(Kind, Args);
    if (Bits.isConstant())
      return constant(Bits.getConstant());
    Node *N = add({Kind, 0, nullptr, Args}, Bits);
    if (++Depth < MaxDepth && Nodes.size() < MaxNodes)
      for (const Rule &R : rulesFor(Kind))
        if ((!OnlyFolds || R.Right.Args.empty()) && apply(R, N))
          break;
    --Depth;
    return N->Best;
  }
};

/// The nodes that some roots need, and an estimate of their instructions.
class Cone {
  const Graph &G;
  DenseMap<Node *, unsigned> Uses;

  /// The operands of the largest instruction that computes `N`, if it covers more than `N`.
  std::optional<SmallVector<Node *>> fuse(Node *N) const {
    auto Bitwise = [](Node *V) { return is_contained({Op::Not, Op::And, Op::Or, Op::Xor}, V->Kind); };
    if (HasTruthTables && Bitwise(N)) {
      SmallSetVector<Node *, 4> Leaves(N->Args.begin(), N->Args.end());
      for (size_t I = 0; I < Leaves.size(); ++I) {
        auto Wider = Leaves;
        Wider.remove(Leaves[I]);
        Wider.insert_range(Leaves[I]->Args);
        if (Bitwise(Leaves[I]) && Wider.size() <= 3)
          Leaves = Wider, I = -1;
      }
      return SmallVector<Node *>(Leaves.getArrayRef());
    }
    static const auto Shapes = map_to_vector<0>(ShapeTexts, [](StringRef Text) { return Pattern::read(Text); });
    auto Forms = [&](Node *const &V) {
      bool Free = (V == N || Uses.lookup(V) == 1) && !(V->isAdder() && flag(V) && value(V));
      return ArrayRef<Node *>(&V, Free);
    };
    SmallVector<Node *> Leaves;
    auto Keep = [&](const Bindings &Bound) { return copy_if(Bound, std::back_inserter(Leaves), identity()), true; };
    for (const Pattern &Shape : Shapes)
      if (Shape.Kind == N->Kind && match({{&Shape, N}}, {}, Forms, Keep))
        return Leaves;
    return std::nullopt;
  }

  Node *ifNeeded(Node *N) const { return Uses.contains(N) ? N : nullptr; }

public:
  /// Each node before its operands.
  std::vector<Node *> Nodes;
  int Cost = 0;

  Cone(const Graph &G, ArrayRef<Node *> Roots) : G(G) {
    for (SmallVector<Node *> Pending(Roots); !Pending.empty();)
      if (Node *N = Pending.pop_back_val(); !Uses[N]++) {
        Nodes.push_back(N);
        append_range(Pending, N->Args);
      }
    llvm::sort(Nodes, [](Node *A, Node *B) { return A->Id > B->Id; });
    DenseSet<Node *> Computed(Roots.begin(), Roots.end());
    for (Node *N : Nodes) {
      if (!Computed.contains(N) || N->Args.empty())
        continue;
      auto Fused = N->Kind == Op::BoolNot ? std::nullopt : fuse(N);
      Computed.insert_range(Fused ? ArrayRef<Node *>(*Fused) : ArrayRef<Node *>(N->Args));
      bool ComesWithValue = N->isAdder() && N == flag(N) && value(N);
      Cost += Fused ? 1 : ComesWithValue ? 0 : info(N->Kind).Cost;
    }
  }

  unsigned uses(Node *N) const { return Uses.lookup(N); }
  /// The two results of an adder, where they are needed.
  Node *value(Node *Adder) const { return ifNeeded(G.find(Adder->valueOp(), Adder->Args)); }
  Node *flag(Node *Adder) const { return ifNeeded(G.find(Adder->flagOp(), Adder->Args)); }
};
