//===-- From words back to IR ---------------------------------------------===//

/// Inputs are frozen and no instruction gets a flag, so the new code has no
/// poison for a rule to expose.
class Writer {
  const Cone &Needed;
  const bool IsUniform;
  IRBuilder<ConstantFolder, IRBuilderCallbackInserter> B;
  DenseMap<Node *, Value *> Values;
  DenseMap<Value *, Value *> Frozen;
  /// The adder that a flag goes into.
  DenseMap<Node *, Node *> Successor;
  /// A flag that has left its assembly block: 0 or 1 for a carry, 0 or -1 for a borrow.
  DenseMap<Node *, Value *> FlagWords;
  /// The results of blocks whose operands are being written.
  DenseSet<Node *> Open;

  Value *input(Node *N) {
    Value *&Whole = Frozen[N->Source];
    if (!Whole)
      Whole = isGuaranteedNotToBeUndefOrPoison(N->Source) ? N->Source : B.CreateFreeze(N->Source);
    return B.CreateTrunc(N->Number ? B.CreateLShr(Whole, 32 * N->Number) : Whole, B.getIntNTy(N->Bits.getBitWidth()));
  }

  Value *asWord(Node *Flag) {
    if (Flag->Kind == Op::Carry && leavesAsWord(Flag))
      return FlagWords[Flag];
    return B.CreateZExt(get(Flag), B.getInt32Ty());
  }

  bool continuesChain(Node *Adder) const { return Adder->Args[2]->Kind == Adder->flagOp(); }

  /// Whether this is the top of a 64-bit compare whose difference nobody needs.
  bool isPairCompare(Node *N) const {
    Node *Low = N->Args[2];
    return N->Kind == Op::Borrow && Low->Kind == Op::Borrow && Low->Args[2]->is(0) && Needed.uses(Low) == 1 &&
           !Needed.value(N) && !Needed.value(Low) && !Successor.contains(N);
  }

  /// NVPTX has no way to name the carry flag in IR.
  bool needsAssembly(Node *N) const {
    if (!ForNvptx || !N->isAdder() || isPairCompare(N))
      return false;
    Node *Flag = Needed.flag(N);
    return continuesChain(N) || (Flag && (N->adds() || !N->Args[2]->is(0) || Successor.contains(Flag)));
  }

  bool leavesAsWord(Node *Flag) {
    while (needsAssembly(Flag) && !Values.contains(Flag))
      writeBlockBefore(Flag);
    return FlagWords.contains(Flag);
  }

  /// Whether `N` can be computed here, without a result of an open block.
  bool isReady(Node *N, DenseSet<Node *> &Seen) const {
    if (Values.contains(N) || !Seen.insert(N).second)
      return true;
    auto *Source = dyn_cast_or_null<Instruction>(N->Source);
    if (Source && Source->getParent() == B.GetInsertBlock())
      return Source->comesBefore(&*B.GetInsertPoint());
    return !Open.contains(N) && all_of(N->Args, [&](Node *Arg) { return isReady(Arg, Seen); });
  }

  /// Writes the first missing part of the chain that `Last` is in, as far as its operands are ready.
  void writeBlockBefore(Node *Last) {
    while (continuesChain(Last) && !Values.contains(Last->Args[2]))
      Last = Last->Args[2];
    SmallVector<Node *> Links;
    for (Node *Link = Last; Link; Link = Successor.lookup(Needed.flag(Link))) {
      DenseSet<Node *> Seen;
      if (!Links.empty() && !(isReady(Link->Args[0], Seen) && isReady(Link->Args[1], Seen)))
        break;
      Links.push_back(Link);
      Open.insert(Needed.value(Link));
      Open.insert(Needed.flag(Link));
    }
    writeBlock(Links);
  }

  void writeBlock(ArrayRef<Node *> Links) {
    SmallVector<Node *> Results;
    for (Node *Link : Links) {
      if (Node *Word = Needed.value(Link))
        Results.push_back(Word);
      Node *Flag = Needed.flag(Link), *Next = Link == Links.back() ? nullptr : Successor.lookup(Flag);
      if (Needed.uses(Flag) > (Next ? 0u + !!Needed.value(Next) + !!Needed.flag(Next) : 0u))
        Results.push_back(Flag);
    }
    SmallVector<Value *> Operands;
    auto In = [&](Value *V) { return Operands.push_back(V), "$" + utostr(Results.size() + Operands.size() - 1); };
    auto Out = [&](Node *N) { return is_contained(Results, N) ? "$" + itostr(find(Results, N) - Results.begin()) : "t"; };
    // The block keeps the carry flag, as inlining may put it between someone's add.cc and addc.
    // ptxas drops the save and the restore unless it does.
    std::string Text = "{ .reg .b32 t, kept; addc.u32 kept, 0, 0; ", Step = Links[0]->adds() ? "add" : "sub";
    if (Node *Flag = Links[0]->Args[2]; !Flag->is(0)) {
      Text += Links[0]->adds() ? "add.cc.u32 t, " + In(asWord(Flag)) + ", -1; " : "sub.cc.u32 t, 0, " + In(asWord(Flag)) + "; ";
      Overhead += 2;
    }
    for (Node *Link : Links) {
      Text += Step + (Link->Args[2]->is(0) ? "" : "c") + (Needed.flag(Link) ? ".cc" : "") + ".u32 " + Out(Needed.value(Link));
      for (Node *Arg : ArrayRef(Link->Args).drop_back())
        Text += ", " + (Arg->isConstant() ? itostr(int32_t(Arg->Number)) : In(get(Arg)));
      Text += "; ";
      if (is_contained(Results, Needed.flag(Link)))
        Text += Step + "c.u32 " + Out(Needed.flag(Link)) + ", 0, 0; ";
    }
    Text += "add.cc.u32 kept, kept, -1; }";
    SmallVector<StringRef> Constraints(Results.size(), "=&r");
    Constraints.append(Operands.size(), "r");
    SmallVector<Type *> Outputs(Results.size(), B.getInt32Ty()), Inputs(Operands.size(), B.getInt32Ty());
    Type *Returned = Results.size() == 1 ? Outputs[0] : StructType::get(B.getContext(), Outputs);
    auto *Block = InlineAsm::get(FunctionType::get(Returned, Inputs, false), Text, llvm::join(Constraints, ","), false);
    CallInst *Call = B.CreateCall(Block, Operands);
    Call->setDoesNotAccessMemory();
    Call->setDoesNotThrow();
    Call->addFnAttr(Attribute::WillReturn);
    for (Node *Link : Links)
      Values.try_emplace(Needed.flag(Link), nullptr);
    for (auto [I, N] : enumerate(Results))
      (N->Kind == N->flagOp() ? FlagWords : Values)[N] = Results.size() == 1 ? Call : B.CreateExtractValue(Call, I);
  }

  /// Two overflow intrinsics and an `or` are what llc turns into one add with carry.
  Value *adder(Node *N) {
    if (ForNvptx && isPairCompare(N)) {
      Value *X = join({N->Args[2]->Args[0], N->Args[0]}), *Y = join({N->Args[2]->Args[1], N->Args[1]});
      return B.CreateICmpULT(X, Y);
    }
    Node *Word = Needed.value(N), *Flag = Needed.flag(N), *In = N->Args[2];
    Value *X = get(N->Args[0]), *Y = get(N->Args[1]), *Bit = In->is(0) ? nullptr : asWord(In);
    if (!Flag || (!Bit && N->Kind == N->valueOp() && ForNvptx)) {
      auto Opcode = N->adds() ? Instruction::Add : Instruction::Sub;
      X = Bit && N->Args[1]->is(0) ? X : B.CreateBinOp(Opcode, X, Y);
      Overhead += Bit && (ForNvptx || In->isConstant() || In->Kind == Op::BoolNot) ? 1 + ForNvptx : 0;
      return Bit ? B.CreateBinOp(Opcode, X, Bit) : X;
    }
    if (!Bit && !N->adds() && (ForNvptx || (!Word && !Successor.contains(Flag)))) {
      Overhead += Word != nullptr;
      return B.CreateICmpULT(X, Y);
    }
    auto Step = [&](Value *Operand) {
      Value *Pair = B.CreateBinaryIntrinsic(N->adds() ? Intrinsic::uadd_with_overflow : Intrinsic::usub_with_overflow, X, Operand);
      X = B.CreateExtractValue(Pair, 0);
      return B.CreateExtractValue(Pair, 1);
    };
    Value *Out = Step(Y);
    if (Bit) {
      Out = B.CreateOr(Out, Step(Bit));
      // llc folds a step by zero away, and then no longer sees the pair.
      Overhead += In->isConstant() || In->Kind == Op::BoolNot || (N->Args[1]->is(0) && !(N->adds() && continuesChain(N)));
    }
    // llc copies a uniform carry out of SCC through a lane mask.
    Overhead += IsUniform && !Successor.contains(Flag) ? 3 : 0;
    Values[Word] = X;
    Values[Flag] = Out;
    return Values[N];
  }

  Value *shift(Node *N, Value *X, Value *Count) {
    auto Opcode = N->Kind == Op::Shl ? Instruction::Shl : N->Kind == Op::Lshr ? Instruction::LShr : Instruction::AShr;
    if (N->Args[1]->Bits.getMaxValue().ult(32))
      return B.CreateBinOp(Opcode, X, Count);
    Overhead += 2;
    Value *Beyond = N->Kind == Op::Ashr ? B.CreateAShr(X, 31) : B.getInt32(0), *Fits = B.CreateICmpULT(Count, B.getInt32(32));
    return B.CreateSelect(Fits, B.CreateBinOp(Opcode, X, Count), Beyond);
  }

  static bool isNeither(Node *P) {
    return P->Kind == Op::BoolAnd && all_of(P->Args, [](Node *Arg) { return Arg->Kind == Op::BoolNot; });
  }

  /// The graph has no `or` of Booleans, and llc's carry combines look for one.
  Value *negation(Node *P) {
    if (!isNeither(P))
      return B.CreateNot(get(P));
    Value *First = get(P->Args[0]->Args[0]);
    return B.CreateOr(First, get(P->Args[1]->Args[0]));
  }

  Value *select(Value *Condition, Node *True, Node *False) {
    if (False->is(0) && (True->is(1) || True->is(-1)))
      return B.CreateIntCast(Condition, B.getInt32Ty(), True->is(-1));
    Value *Chosen = get(True);
    return B.CreateSelect(Condition, Chosen, get(False));
  }

  Value *write(Node *N) {
    if (N->Args.empty())
      return N->isConstant() ? B.getInt(N->Bits.getConstant()) : input(N);
    if (needsAssembly(N) && leavesAsWord(N)) {
      Overhead += N->adds() ? 0 : 2;
      return B.CreateIsNotNull(FlagWords[N]);
    }
    if (N->isAdder())
      return needsAssembly(N) ? Values[N] : adder(N);
    Node *First = N->Args[0];
    if (N->Kind == Op::Select && N->Args[2]->is(0) && N->Args[1]->is(First->adds() ? 1 : -1) && leavesAsWord(First))
      return FlagWords[First];
    if (N->Kind == Op::BoolNot)
      return negation(First);
    if (N->Kind == Op::Select && (isNeither(First) || (N->Args[1]->is(0) && N->Args[2]->is(1))))
      return select(negation(First), N->Args[2], N->Args[1]);
    if (N->Kind == Op::Select)
      return select(get(First), N->Args[1], N->Args[2]);
    auto A = map_to_vector(N->Args, [&](Node *Arg) { return get(Arg); });
    switch (N->Kind) {
    case Op::Not: return B.CreateNot(A[0]);
    case Op::And: case Op::BoolAnd: return B.CreateAnd(A[0], A[1]);
    case Op::Xor: case Op::BoolXor: return B.CreateXor(A[0], A[1]);
    case Op::Or: return B.CreateOr(A[0], A[1]);
    case Op::Mul: return B.CreateMul(A[0], A[1]);
    case Op::Eq: return B.CreateICmpEQ(A[0], A[1]);
    case Op::Shl: case Op::Lshr: case Op::Ashr: return shift(N, A[0], A[1]);
    case Op::SignedBorrow: {
      Value *Less = B.CreateICmpSLT(A[0], A[1]);
      Overhead += N->Args[2]->is(0) ? 0 : 3;
      return N->Args[2]->is(0) ? Less : B.CreateSelect(B.CreateICmpEQ(A[0], A[1]), A[2], Less);
    }
    case Op::Clz: case Op::Ctz: A.push_back(B.getFalse()); [[fallthrough]];
    default: return B.CreateIntrinsic(info(N->Kind).Intrinsic, {B.getInt32Ty()}, A);
    }
  }

  Value *get(Node *N) {
    if (Value *Known = Values.lookup(N))
      return Known;
    Value *Written = write(N);
    return Values[N] = Written;
  }

  Value *join(const Limbs &Words) {
    Value *Whole = get(Words[0]);
    for (unsigned I = 1; I < Words.size(); ++I) {
      Type *Wide = B.getIntNTy(32 * Words.size());
      Value *Word = B.CreateShl(B.CreateZExt(get(Words[I]), Wide), 32 * I);
      Whole = B.CreateOr(B.CreateZExt(Whole, Wide), Word);
    }
    return Whole;
  }

public:
  std::vector<Instruction *> Written;
  /// Instructions that the cone's estimate lacks, such as moves into and out of the carry flag.
  int Overhead = 0;

  Writer(LLVMContext &Context, const Cone &Needed, bool IsUniform)
      : Needed(Needed), IsUniform(IsUniform),
        B(Context, ConstantFolder(), IRBuilderCallbackInserter([this](Instruction *I) { Written.push_back(I); })) {
    for (Node *N : Needed.Nodes)
      if (N->isAdder() && continuesChain(N))
        Successor[N->Args[2]] = N;
  }

  /// Outputs must come in the order of their block.
  Value *writeBefore(Instruction *Output, const Limbs &Words) {
    B.SetInsertPoint(Output);
    return join(Words);
  }
};
