//! The waits, cache operations and cache bits that order accesses for other threads. Proofs trust this.
//!
//! They are those of LLVM's memory model for AMD chips. To release, a wave writes back the caches that its scope does
//! not share, and waits for its accesses. To acquire, it waits, and then invalidates those caches, the farthest first.
//! An atomic or volatile access has the cache bits that take it past them.

use super::abi::Abi;
use super::decode::Operation;
use super::transfer::{Kind, Transfer, Unit};
use crate::machine::{Guarantee, Request, Scope, Space, Spaces, Steps};
use crate::target::gcn::chip::Feature;
use crate::target::gcn::memory_wait::Counter;
use crate::target::gcn::{Exit, Gcn, Instruction};

/// These hold while no such access is in flight. The last is about the latest access to global memory alone.
const LOADS_DONE: Steps = Steps(1);
const STORES_DONE: Steps = Steps(1 << 1);
const SHARED_DONE: Steps = Steps(1 << 2);
const LATEST_DONE: Steps = Steps(1 << 3);
/// These are what an instruction does. The nearest cache is that of a compute unit.
const WRITES_BACK_FOR_DEVICE: Steps = Steps(1 << 4);
const WRITES_BACK_FOR_SYSTEM: Steps = Steps(1 << 5);
const INVALIDATES_NEAREST: Steps = Steps(1 << 6);
const INVALIDATES_FOR_DEVICE: Steps = Steps(1 << 7);
const INVALIDATES_FOR_SYSTEM: Steps = Steps(1 << 8);

const ALL_DONE: Steps = Steps(LOADS_DONE.0 | STORES_DONE.0 | SHARED_DONE.0 | Steps::SCALAR_LOADS_DONE.0);

/// What is known at a point on every way to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flight {
    done: Steps,
    /// What says that the latest access to global memory is done.
    latest: Steps,
    /// What says that the latest operation which other threads may rely on is done, until an access follows that.
    after_ordered: Option<Steps>,
    has_stored: bool,
    /// Whether the wave may have acquired what other groups stored. Nothing invalidates the scalar cache for that.
    pub may_have_acquired: bool,
}

/// gfx942 and gfx950 name a scope by the bits `sc0` and `sc1`.
fn has_scope_bits(gcn: Gcn) -> bool {
    gcn.has(Feature::SlowForwarding)
}

/// What the cache operation with this text does, if the chip has it. `text` is in lower case.
pub fn cache_operation(text: &str, gcn: Gcn) -> Option<Steps> {
    let (generation, is_gfx90a) = (gcn.generation(), gcn.name() == "gfx90a");
    let (mnemonic, modifiers) = text.split_once(' ').unwrap_or((text, ""));
    let scope = match modifiers {
        "" => Scope::Wave,
        "sc0" if has_scope_bits(gcn) => Scope::Group,
        "sc1" if has_scope_bits(gcn) => Scope::Device,
        "sc0 sc1" if has_scope_bits(gcn) => Scope::System,
        _ if generation >= 12 => named_scope(modifiers)?,
        _ => return None,
    };
    let (is_device, is_system) = (scope >= Scope::Device, scope == Scope::System);
    let writes_back = WRITES_BACK_FOR_DEVICE.only_if(is_device) | WRITES_BACK_FOR_SYSTEM.only_if(is_system);
    let invalidates = INVALIDATES_NEAREST.only_if(scope >= Scope::Group)
        | INVALIDATES_FOR_DEVICE.only_if(is_device)
        | INVALIDATES_FOR_SYSTEM.only_if(is_system);
    Some(match (mnemonic, generation) {
        ("buffer_wbl2", _) if has_scope_bits(gcn) => writes_back,
        ("buffer_inv", _) if has_scope_bits(gcn) => invalidates,
        ("buffer_wbl2", _) if is_gfx90a => WRITES_BACK_FOR_SYSTEM,
        ("buffer_invl2", _) if is_gfx90a => INVALIDATES_FOR_SYSTEM,
        ("buffer_wbinvl1" | "buffer_wbinvl1_vol", ..=9) if !has_scope_bits(gcn) => INVALIDATES_NEAREST,
        ("buffer_gl0_inv", 10 | 11) => INVALIDATES_NEAREST,
        ("buffer_gl1_inv", 10 | 11) => INVALIDATES_FOR_DEVICE,
        ("global_wb", 12..) => writes_back,
        ("global_inv", 12..) => invalidates,
        _ => return None,
    })
}

/// The scope of generation 12's modifier, in lower case.
pub fn named_scope(modifier: &str) -> Option<Scope> {
    let names = [("cu", Scope::Wave), ("se", Scope::Group), ("dev", Scope::Device), ("sys", Scope::System)];
    names.into_iter().find(|(name, _)| modifier.strip_prefix("scope:scope_") == Some(name)).map(|(_, scope)| scope)
}

/// What a wait leaves done.
fn waited_out(wait: &Instruction, gcn: Gcn) -> Steps {
    let done = |(counter, most): (Counter, u16)| match counter {
        _ if most > 0 => Steps::NONE,
        Counter::Load => LOADS_DONE | STORES_DONE.only_if(gcn.generation() < 10),
        Counter::Store => STORES_DONE,
        Counter::Data => SHARED_DONE | Steps::SCALAR_LOADS_DONE.only_if(gcn.generation() < 12),
        Counter::Scalar => Steps::SCALAR_LOADS_DONE,
        Counter::Sample | Counter::Bvh | Counter::Export => Steps::NONE,
    };
    wait.limits().into_iter().map(done).fold(Steps::NONE, |all, steps| all | steps)
}

/// What a function waits for before it returns.
fn done_on_return(gcn: Gcn) -> Steps {
    LOADS_DONE | SHARED_DONE | STORES_DONE.only_if(gcn.generation() < 10)
}

impl Transfer {
    /// The threads that its cache bits order it for.
    pub(super) fn scope(&self, abi: &Abi) -> Scope {
        let (gcn, has) = (abi.gcn, |bit: &str| self.has(bit));
        let stated = match (self.unit, self.kind, gcn.generation()) {
            (Unit::Shared, ..) => Scope::System,
            (Unit::Scalar, ..) => return Scope::Wave,
            (_, _, 12..) => self.policies.iter().find_map(|word| named_scope(word)).unwrap_or(Scope::Wave),
            (_, Kind::Update(_), _) if has_scope_bits(gcn) => [Scope::Device, Scope::System][usize::from(has("sc1"))],
            _ if has_scope_bits(gcn) => {
                let scopes = [[Scope::Wave, Scope::Group], [Scope::Device, Scope::System]];
                return scopes[usize::from(has("sc1"))][usize::from(has("sc0"))];
            }
            (_, Kind::Store | Kind::Update(_), _) => Scope::System,
            (_, Kind::Load, 10) if has("glc") && !has("dlc") => Scope::Group,
            (_, Kind::Load, _) => [Scope::Wave, Scope::System][usize::from(has("glc"))],
        };
        stated.max(if abi.has_group_in_one_unit() { Scope::Group } else { Scope::Wave })
    }

    /// Whether it is atomic, or has the cache bits of an atomic or volatile access.
    pub(super) fn seems_ordered(&self) -> bool {
        let has_scope = self.policies.iter().any(|word| named_scope(word).is_some_and(|scope| scope > Scope::Wave));
        matches!(self.kind, Kind::Update(_))
            || has_scope
            || ["glc", "dlc", "sc0", "sc1"].iter().any(|bit| self.has(bit))
    }

    /// What says that it is done.
    fn done(&self) -> Steps {
        let global = if self.result.is_some() { LOADS_DONE } else { STORES_DONE };
        match self.unit {
            Unit::Scalar => Steps::SCALAR_LOADS_DONE,
            Unit::Shared => SHARED_DONE,
            Unit::Flat => global | SHARED_DONE,
            Unit::Global | Unit::Scratch | Unit::Buffer => global,
        }
    }
}

impl Flight {
    /// A caller may have left anything in flight.
    pub fn new(is_called: bool) -> Flight {
        Flight {
            done: ALL_DONE.only_if(!is_called),
            latest: Steps::NONE,
            after_ordered: None,
            has_stored: false,
            may_have_acquired: false,
        }
    }

    pub fn holding(self) -> Steps {
        self.done | LATEST_DONE.only_if(self.done.contains(self.latest))
    }

    pub fn may_return(self, gcn: Gcn) -> bool {
        self.done.contains(done_on_return(gcn))
    }

    /// What is known where this way and `other` meet.
    pub fn meet(self, other: Flight) -> Flight {
        Flight {
            done: self.done & other.done,
            latest: self.latest | other.latest,
            after_ordered: [self, other].into_iter().filter_map(|it| it.after_ordered).reduce(|one, next| one | next),
            has_stored: self.has_stored || other.has_stored,
            may_have_acquired: self.may_have_acquired || other.may_have_acquired,
        }
    }

    pub fn step(&mut self, operation: &Operation, gcn: Gcn) {
        let started = match operation {
            Operation::Compute(instructions) => return self.done = self.done | waited_out(&instructions[0], gcn),
            Operation::Transfer(transfer) => transfer.done(),
            Operation::Cache(steps) => {
                let is_far = gcn.generation() < 10 && steps.contains(INVALIDATES_NEAREST);
                self.may_have_acquired |= is_far || steps.contains(INVALIDATES_FOR_DEVICE);
                STORES_DONE.only_if(*steps & (WRITES_BACK_FOR_DEVICE | WRITES_BACK_FOR_SYSTEM) != Steps::NONE)
            }
            Operation::Barrier => Steps::NONE,
            Operation::Call { .. } => return self.done = done_on_return(gcn) | Steps::SCALAR_LOADS_DONE,
            _ => return,
        };
        // The scalar unit is not held up by what the vector unit waits for.
        if started != Steps::SCALAR_LOADS_DONE {
            self.after_ordered.take_if(|awaited| self.done.contains(*awaited));
        }
        if is_ordered(operation) {
            self.after_ordered = Some(self.after_ordered.unwrap_or_default() | started);
        }
        let global = started & (LOADS_DONE | STORES_DONE);
        self.latest = if global == Steps::NONE { self.latest } else { global };
        self.has_stored |= global == STORES_DONE;
        self.done = self.done.without(started);
    }

    /// Assembly does not say which of its waits are fences. As a source, it is taken to have one before `operation`
    /// wherever another thread could rely on that. These are the steps of that fence.
    pub fn fence_before(self, operation: &Operation) -> Option<Vec<Steps>> {
        let done = self.done.without(Steps::SCALAR_LOADS_DONE);
        let is_fence = match operation {
            Operation::Cache(steps) => return Some(vec![done, *steps]),
            Operation::Transfer(transfer) if transfer.unit != Unit::Scalar => {
                let may_release = transfer.kind == Kind::Store && self.has_stored && done.contains(STORES_DONE);
                may_release || is_ordered(operation) || self.after_ordered.is_some()
            }
            Operation::Barrier | Operation::Leave(Exit::Returns(_) | Exit::RunsOn) => true,
            _ => false,
        };
        is_fence.then(|| vec![done])
    }
}

/// Lanes of one wave pass values through LDS with no barrier, so each store that may go there counts too.
fn is_ordered(operation: &Operation) -> bool {
    match operation {
        Operation::Transfer(transfer) => {
            transfer.seems_ordered()
                || transfer.kind == Kind::Store && matches!(transfer.unit, Unit::Shared | Unit::Flat)
        }
        _ => matches!(operation, Operation::Cache(_) | Operation::Barrier),
    }
}

impl Abi {
    /// Whether all the waves of a group share the nearest cache.
    fn has_group_in_one_unit(&self) -> bool {
        self.gcn.generation() < 10 || self.is_in_unit_mode
    }

    /// What `s_waitcnt` with this operand needs of a candidate. `None` unless it waits for all or none of each kind.
    pub fn wait_steps(&self, operand: u64) -> Option<Vec<Steps>> {
        let wait = Instruction::assemble(&format!("s_waitcnt {}", operand as u16), self.gcn).ok()?;
        let is_whole = wait.limits().iter().all(|&(_, most)| most == 0);
        is_whole.then(|| vec![waited_out(&wait, self.gcn).without(Steps::SCALAR_LOADS_DONE)])
    }

    pub fn fence_steps(&self, request: &Request) -> Vec<Steps> {
        let spaces = request.only.unwrap_or(Spaces::ALL);
        let mut steps = self.release(request, spaces, request.scope);
        steps.extend(self.invalidations(request, spaces, request.scope));
        steps.retain(|&step| step != Steps::NONE);
        steps
    }

    /// What an access to `space` needs.
    pub fn guarantee(&self, request: &Request, space: Space) -> Guarantee {
        let is_global = matches!(space, Space::Global | Space::Generic);
        let scope = match (space, request.scope) {
            (Space::Shared, scope) => scope.min(Scope::Group),
            (Space::Private, _) => Scope::Wave,
            (_, Scope::Cluster) => Scope::Device,
            (_, scope) => scope,
        };
        let spaces = if request.is_within_space { Spaces::of(space) } else { Spaces::ALL };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if request.releases || request.is_total {
            before = self.release(request, spaces, scope);
        }
        if request.acquires && scope > Scope::Wave {
            let is_far = is_global && (scope > Scope::Group || !self.has_group_in_one_unit());
            after.push(
                LATEST_DONE.only_if(is_far) | SHARED_DONE.only_if(space != Space::Global && !request.is_within_space),
            );
            after.extend(self.invalidations(request, spaces, scope));
        }
        after.push(LATEST_DONE.only_if(request.is_volatile && is_global));
        [&mut before, &mut after].into_iter().for_each(|steps| steps.retain(|&step| step != Steps::NONE));
        Guarantee { scope, before, after }
    }

    /// The write-back if `request` releases, and the wait for all earlier accesses.
    fn release(&self, request: &Request, spaces: Spaces, scope: Scope) -> Vec<Steps> {
        let (gcn, is_global) = (self.gcn, spaces.meets(Space::Global) && scope > Scope::Wave);
        let write_back = match scope {
            _ if !is_global || !request.releases => Steps::NONE,
            Scope::System if has_scope_bits(gcn) || gcn.name() == "gfx90a" || gcn.generation() >= 12 => {
                WRITES_BACK_FOR_SYSTEM
            }
            _ => WRITES_BACK_FOR_DEVICE.only_if(scope > Scope::Group && has_scope_bits(gcn)),
        };
        let is_far =
            scope > Scope::Group || !self.has_group_in_one_unit() || gcn.generation() >= 10 && request.releases;
        let is_shared = spaces.meets(Space::Shared) && scope > Scope::Wave && !request.is_within_space;
        vec![write_back, (LOADS_DONE | STORES_DONE).only_if(is_global && is_far) | SHARED_DONE.only_if(is_shared)]
    }

    fn invalidations(&self, request: &Request, spaces: Spaces, scope: Scope) -> Vec<Steps> {
        let (gcn, is_system) = (self.gcn, scope == Scope::System);
        match (scope, gcn.generation()) {
            _ if !request.acquires || !spaces.meets(Space::Global) => Vec::new(),
            (Scope::Wave | Scope::Group, _) => {
                vec![INVALIDATES_NEAREST.only_if(scope == Scope::Group && !self.has_group_in_one_unit())]
            }
            (_, 10 | 11) => vec![INVALIDATES_FOR_DEVICE, INVALIDATES_NEAREST],
            (_, ..=9) if !has_scope_bits(gcn) => {
                vec![INVALIDATES_FOR_SYSTEM.only_if(is_system && gcn.name() == "gfx90a"), INVALIDATES_NEAREST]
            }
            _ => vec![if is_system { INVALIDATES_FOR_SYSTEM } else { INVALIDATES_FOR_DEVICE }],
        }
    }
}
