//===-- Asking the backend ------------------------------------------------===//

/// A function, copied into a module of its own.
struct Copy {
  ValueToValueMapTy Values;
  std::unique_ptr<Module> Whole;

  explicit Copy(const Function &F)
      : Whole(CloneModule(*F.getParent(), Values, [&](const GlobalValue *Global) {
          return Global == &F || (isa<GlobalVariable>(Global) && !Global->hasAppendingLinkage());
        })) {
    auto *Own = cast<Function>(Values[&F]);
    Own->setLinkage(GlobalValue::ExternalLinkage);
    Own->setComdat(nullptr);
    // The backend would drop the body once it has inlined it.
    Own->removeFnAttr(Attribute::AlwaysInline);
    StripDebugInfo(*Whole);
  }
};

/// A trial's diagnostics are not the user's.
struct Silent : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

/// Assembly or PTX for `M`, which is used up.
std::optional<std::string> compile(Module &M, StringRef Cpu, StringRef Features) {
  std::string Error;
  const Target *Backend = TargetRegistry::lookupTarget(M.getTargetTriple(), Error);
  if (!Backend)
    return std::nullopt;
  std::unique_ptr<TargetMachine> Machine(Backend->createTargetMachine(M.getTargetTriple(), Cpu, Features, {}, std::nullopt));
  M.setDataLayout(Machine->createDataLayout());
  SmallString<0> Text;
  raw_svector_ostream Out(Text);
  {
    legacy::PassManager Passes;
    if (Machine->addPassesToEmitFile(Passes, Out, nullptr, CodeGenFileType::AssemblyFile))
      return std::nullopt;
    auto Users = M.getContext().getDiagnosticHandler();
    M.getContext().setDiagnosticHandler(std::make_unique<Silent>());
    Passes.run(M);
    M.getContext().setDiagnosticHandler(std::move(Users));
  }
  return std::string(Text);
}

/// Waits and nops do not count, and a dual instruction counts twice.
unsigned amdLength(StringRef Assembly) {
  unsigned Length = 0;
  for (StringRef Line : split(Assembly, '\n'))
    if (Line.consume_front("\t") && !Line.empty() && isLower(Line[0]) && !Line.starts_with("s_wait") &&
        !Line.starts_with("s_nop") && !Line.starts_with("s_delay"))
      Length += 1 + Line.contains(" :: ");
  return Length;
}

/// Empty if it is not on PATH.
StringRef ptxas() {
  static const ErrorOr<std::string> Path = sys::findProgramByName("ptxas");
  return Path ? StringRef(*Path) : "";
}

/// The instructions that ptxas makes, without nops. Each has 16 bytes, with its opcode in the low 12 bits.
std::optional<unsigned> sassLength(StringRef Ptx, StringRef Cpu) {
  constexpr unsigned Nop = 0x918;
  SmallString<64> Source, Cubin;
  bool Failed = sys::fs::createTemporaryFile("lanefold", "ptx", Source) || sys::fs::createTemporaryFile("lanefold", "cubin", Cubin);
  FileRemover RemoveSource(Source), RemoveCubin(Cubin);
  if (Failed || errorToBool(writeToOutput(Source, [&](raw_ostream &Out) { return Out << Ptx, Error::success(); })) ||
      sys::ExecuteAndWait(ptxas(), {ptxas(), "-c", "-arch", Cpu, Source, "-o", Cubin}, std::nullopt, {{""}, {""}, {""}}))
    return std::nullopt;
  auto Object = expectedToOptional(object::ObjectFile::createObjectFile(Cubin));
  if (!Object)
    return std::nullopt;
  unsigned Length = 0;
  for (const object::SectionRef &Section : Object->getBinary()->sections())
    if (Section.isText())
      for (StringRef Code = expectedToOptional(Section.getContents()).value_or(""); Code.size() >= 16; Code = Code.drop_front(16))
        Length += (support::endian::read16le(Code.data()) & 0xfff) != Nop;
  return Length;
}

/// How many machine instructions a copy of `F` takes.
std::optional<unsigned> compiledLength(const Function &F, Copy &Trial) {
  StringRef Own = F.getFnAttribute("target-cpu").getValueAsString(), Cpu = Own.empty() ? StringRef(Chip) : Own;
  auto Text = compile(*Trial.Whole, Cpu, F.getFnAttribute("target-features").getValueAsString());
  return !Text ? std::nullopt : ForNvptx ? sassLength(*Text, Cpu) : amdLength(*Text);
}
