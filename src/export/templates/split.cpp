//===-- From IR to words --------------------------------------------------===//

using Limbs = SmallVector<Node *, 8>;

bool isSplittable(Type *T) {
  unsigned Width = T->isIntegerTy() ? T->getIntegerBitWidth() : 0;
  return Width == 1 || (Width && Width % 32 == 0 && Width <= 2048);
}

bool isOverflowStep(const Value *V) {
  auto *Call = dyn_cast<WithOverflowInst>(V);
  return Call && !Call->isSigned() && Call->getBinaryOp() != Instruction::Mul &&
         isSplittable(Call->getLHS()->getType()) && !Call->getLHS()->getType()->isIntegerTy(1) &&
         all_of(Call->users(), [&](const User *U) {
           return isa<ExtractValueInst>(U) && cast<Instruction>(U)->getParent() == Call->getParent();
         });
}

/// The operator that an intrinsic on words is.
std::optional<Op> operatorOf(Intrinsic::ID ID) {
  const auto *Found = find_if(Operators, [&](auto &O) { return ID && O.Intrinsic == ID; });
  return Found == std::end(Operators) ? std::nullopt : std::optional(Op(Found - Operators));
}

/// Whether `Splitter` knows the instruction. All else is a region's input.
bool isUnderstood(Instruction &I) {
  if (isOverflowStep(&I) || (isa<ExtractValueInst>(I) && isOverflowStep(I.getOperand(0))))
    return true;
  if (!isSplittable(I.getType()) || !I.getNumOperands() || !isSplittable(I.getOperand(0)->getType()))
    return false;
  unsigned Width = I.getOperand(0)->getType()->getIntegerBitWidth();
  switch (I.getOpcode()) {
  case Instruction::And: case Instruction::Or: case Instruction::Xor: case Instruction::Select:
  case Instruction::ZExt: case Instruction::SExt: case Instruction::Trunc: case Instruction::Freeze:
    return true;
  case Instruction::Add: case Instruction::Sub: return Width > 1;
  case Instruction::Mul: return Width == 32;
  case Instruction::ICmp: return Width == 32 || (Width > 32 && cast<ICmpInst>(I).isUnsigned());
  case Instruction::Shl: case Instruction::LShr: case Instruction::AShr: {
    auto *Count = dyn_cast<ConstantInt>(I.getOperand(1));
    return Width > 1 && Count && Count->getValue().ult(Width);
  }
  }
  auto *Call = dyn_cast<IntrinsicInst>(&I);
  auto Kind = Call ? operatorOf(Call->getIntrinsicID()) : std::nullopt;
  return Kind && (Width == 32 || (Width > 32 && is_contained({Op::UMin, Op::UMax, Op::UAddSat, Op::USubSat}, *Kind)));
}

/// Gives each instruction of a region its words, least significant first.
class Splitter {
  Graph &G;
  DenseMap<Value *, Limbs> Values;

  Node *negate(Node *P) { return G.make(Op::BoolNot, {P}); }
  Node *either(Node *P, Node *Q) { return negate(G.make(Op::BoolAnd, {negate(P), negate(Q)})); }
  Node *widen(Node *P, uint32_t True) { return G.make(Op::Select, {P, G.word(True), G.word(0)}); }
  Node *sign(Node *N) { return G.make(Op::Ashr, {N, G.word(31)}); }

  Limbs constant(const APInt &C) {
    Limbs Result;
    for (unsigned Bit = 0; Bit < C.getBitWidth(); Bit += 32)
      Result.push_back(G.constant(C.extractBits(std::min(32u, C.getBitWidth()), Bit)));
    return Result;
  }

  Limbs zip(const Limbs &A, const Limbs &B, function_ref<Node *(Node *, Node *)> Step) {
    Limbs Result;
    for (auto [X, Y] : zip_equal(A, B))
      Result.push_back(Step(X, Y));
    return Result;
  }

  Limbs select(Node *P, const Limbs &A, const Limbs &B) {
    return zip(A, B, [&](Node *X, Node *Y) {
      if (X->Bits.getBitWidth() != 1)
        return G.make(Op::Select, {P, X, Y});
      if (X->is(1) || Y->is(0))
        return X->is(1) ? either(P, Y) : G.make(Op::BoolAnd, {P, X});
      return either(G.make(Op::BoolAnd, {P, X}), G.make(Op::BoolAnd, {negate(P), Y}));
    });
  }

  /// The words of a sum or difference, then its carry or borrow.
  Limbs chain(bool Adds, const Limbs &A, const Limbs &B) {
    Node *Flag = G.boolean(false);
    Limbs Result = zip(A, B, [&](Node *X, Node *Y) {
      Node *Word = G.make(Adds ? Op::Sum : Op::Diff, {X, Y, Flag});
      Flag = G.make(Adds ? Op::Carry : Op::Borrow, {X, Y, Flag});
      return Word;
    });
    Result.push_back(Flag);
    return Result;
  }

  /// llc makes a wide compare by itself, apart from any carry chain.
  Node *compareApart(const Limbs &A, const Limbs &B) {
    append_range(Compared, concat<Node *const>(A, B));
    CompareCost += A.size() > 2 ? 2 * A.size() - 2 : ForNvptx ? A.size() : 1;
    return G.input(nullptr, Compared.size(), 1);
  }

  Node *below(const Limbs &A, const Limbs &B) {
    return G.OnlyFolds && A.size() > 1 ? compareApart(A, B) : chain(false, A, B).back();
  }

  Limbs overflowStep(bool Adds, const Limbs &A, const Limbs &B) {
    Limbs Result = chain(Adds, A, B);
    if (G.OnlyFolds && (A.size() > 1 || (ForNvptx && Adds)))
      Result.back() = compareApart(A, Adds ? Limbs(ArrayRef(Result).drop_back()) : B);
    return Result;
  }

  /// InstCombine adds -K and all-ones masks where the source subtracted K and
  /// a borrow. Undoing that lets the limbs join a chain of borrows.
  Limbs add(Value *X, Value *Y) {
    Limbs A = of(X), B = of(Y);
    auto IsMask = [](const Limbs &L) {
      return all_equal(L) && L[0]->Kind == Op::Select && L[0]->Args[1]->is(-1) && L[0]->Args[2]->is(0);
    };
    auto *K = dyn_cast<ConstantInt>(Y);
    if (A.size() > 1 && K && K->isNegative())
      return chain(false, A, constant(-K->getValue()));
    if (A.size() == 1 || (!IsMask(A) && !IsMask(B)))
      return chain(true, A, B);
    if (IsMask(A))
      std::swap(A, B);
    Limbs Bit(A.size(), G.word(0));
    Bit[0] = widen(B[0]->Args[0], 1);
    return chain(false, A, Bit);
  }

  Node *compare(CmpInst::Predicate Test, Value *X, Value *Y) {
    if (Test == CmpInst::ICMP_NE || CmpInst::isNonStrictPredicate(Test))
      return negate(compare(CmpInst::getInversePredicate(Test), X, Y));
    Limbs A = of(X), B = of(Y);
    bool Greater = ICmpInst::isGT(Test);
    // A wide bound gets the chain that `add` gives to subtracting it.
    if (auto *K = dyn_cast<ConstantInt>(Y); K && A.size() > 1 && !G.OnlyFolds && !K->isMinusOne()) {
      APInt Bound = K->getValue() + Greater;
      Node *Below = Bound.isNegative() ? negate(chain(true, A, constant(-Bound)).back()) : below(A, constant(Bound));
      return Greater ? negate(Below) : Below;
    }
    if (Greater)
      std::swap(A, B);
    if (Test == CmpInst::ICMP_EQ)
      return G.make(Op::Eq, {A[0], B[0]});
    return CmpInst::isSigned(Test) ? G.make(Op::SignedBorrow, {A[0], B[0], G.boolean(false)}) : below(A, B);
  }

  Limbs shift(unsigned Opcode, const Limbs &A, int Count) {
    Node *Fill = Opcode == Instruction::AShr ? sign(A.back()) : G.word(0);
    int Size = A.size(), Offset = Opcode == Instruction::Shl ? -Count : Count, Bits = Offset & 31;
    Limbs Result;
    for (int I = Offset >> 5; int(Result.size()) < Size; ++I) {
      if (I < -1 || I >= Size || (I == -1 && !Bits))
        Result.push_back(Fill);
      else if (!Bits)
        Result.push_back(A[I]);
      else if (I == -1)
        Result.push_back(G.make(Op::Shl, {A[0], G.word(32 - Bits)}));
      else if (I == Size - 1)
        Result.push_back(G.make(Opcode == Instruction::AShr ? Op::Ashr : Op::Lshr, {A[I], G.word(Bits)}));
      else
        Result.push_back(G.make(Op::Funnel, {A[I + 1], A[I], G.word(Bits)}));
    }
    return Result;
  }

  Limbs intrinsic(IntrinsicInst &Call) {
    Op Kind = *operatorOf(Call.getIntrinsicID());
    Limbs A = of(Call.getOperand(0));
    if (A.size() == 1) {
      SmallVector<Node *, 3> Args;
      for (unsigned I = 0; I < info(Kind).Arity; ++I)
        Args.push_back(of(Call.getOperand(I))[0]);
      return {G.make(Kind, Args)};
    }
    Limbs B = of(Call.getOperand(1));
    if (Kind == Op::UMin || Kind == Op::UMax)
      return Kind == Op::UMin ? select(below(A, B), A, B) : select(below(A, B), B, A);
    Limbs Wrapped = overflowStep(Kind == Op::UAddSat, A, B);
    Node *Flag = Wrapped.pop_back_val();
    return select(Flag, Limbs(A.size(), G.word(Kind == Op::UAddSat ? -1 : 0)), Wrapped);
  }

  /// May give more words than the result has.
  Limbs split(Instruction &I) {
    Value *X = I.getOperand(0), *Y = I.getOperand(I.getNumOperands() > 1);
    bool FromBool = X->getType()->isIntegerTy(1), ToBool = I.getType()->isIntegerTy(1);
    auto Each = [&](Op Kind) { return zip(of(X), of(Y), [&](Node *A, Node *B) { return G.make(Kind, {A, B}); }); };
    auto Extend = [&](Limbs Low, Node *Fill) { return Low.resize(I.getType()->getIntegerBitWidth() / 32, Fill), Low; };
    switch (I.getOpcode()) {
    case Instruction::And: return Each(ToBool ? Op::BoolAnd : Op::And);
    case Instruction::Or: return ToBool ? Limbs{either(of(X)[0], of(Y)[0])} : Each(Op::Or);
    case Instruction::Xor:
      return zip(of(X), of(Y), [&](Node *A, Node *B) {
        if (B->Bits.isAllOnes())
          return G.make(ToBool ? Op::BoolNot : Op::Not, {A});
        return G.make(ToBool ? Op::BoolXor : Op::Xor, {A, B});
      });
    case Instruction::Mul: return Each(Op::Mul);
    case Instruction::Add: return add(X, Y);
    case Instruction::Sub: return chain(false, of(X), of(Y));
    case Instruction::ICmp: return {compare(cast<ICmpInst>(I).getPredicate(), X, Y)};
    case Instruction::Select: return select(of(X)[0], of(Y), of(I.getOperand(2)));
    case Instruction::Freeze: return of(X);
    case Instruction::ZExt: return Extend(FromBool ? Limbs{widen(of(X)[0], 1)} : of(X), G.word(0));
    case Instruction::SExt: return FromBool ? Extend({}, widen(of(X)[0], -1)) : Extend(of(X), sign(of(X).back()));
    case Instruction::Trunc:
      return ToBool ? Limbs{negate(G.make(Op::Eq, {G.make(Op::And, {of(X)[0], G.word(1)}), G.word(0)}))} : of(X);
    case Instruction::ExtractValue: return cast<ExtractValueInst>(I).getIndices()[0] ? Limbs{of(X).back()} : of(X);
    case Instruction::Call:
      if (auto *Step = dyn_cast<WithOverflowInst>(&I))
        return overflowStep(Step->getBinaryOp() == Instruction::Add, of(X), of(Y));
      return intrinsic(cast<IntrinsicInst>(I));
    default: return shift(I.getOpcode(), of(X), cast<ConstantInt>(Y)->getZExtValue());
    }
  }

public:
  /// The operands and the cost of compares that are no part of the graph.
  SmallVector<Node *> Compared;
  int CompareCost = 0;

  Splitter(Graph &G, ArrayRef<Instruction *> Region) : G(G) {
    for (Instruction *I : Region) {
      Limbs Result = split(*I);
      if (I->getType()->isIntegerTy())
        Result.truncate(divideCeil(I->getType()->getIntegerBitWidth(), 32));
      Values[I] = Result;
    }
  }

  Limbs of(Value *V) {
    if (auto *C = dyn_cast<ConstantInt>(V))
      return constant(C->getValue());
    Limbs Result = Values.lookup(V);
    for (unsigned Width = Result.empty() ? V->getType()->getIntegerBitWidth() : 0; Result.size() * 32 < Width;)
      Result.push_back(G.input(V, Result.size(), std::min(Width, 32u)));
    return Result;
  }
};
