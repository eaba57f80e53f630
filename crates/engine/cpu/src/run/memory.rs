//! A frame's memory: the arena, and buffers that slots share. A buffer is a block of the heap, or a tensor that is used
//! again once free.

use bytemuck::{Pod, Zeroable};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor, Type};
use tandem_kernels::{Context, CopyBytes, Kernel};
use tandem_tensor::Counted;

use super::heap::{Block, Heap};
use crate::graph::Ty;
use crate::program::{ClassId, Operand, Place, Port, Program, RingId, SlotId};

/// No more tensors of one kind than this wait to come back from whoever was given them.
const LENT: usize = 80;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// A pointer into the frame's arena or into one of its buffers.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(pub(super) *mut u8);

#[allow(unsafe_code)]
// SAFETY: the frame that holds an address also holds the memory, which is plain bytes and moves between threads with it.
unsafe impl Send for Address {}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct BufferId(u32);
entity_impl!(BufferId);

/// Native code reads and moves these too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot {
    pub address: Address,
    buffer: BufferId,
    /// 1 if the buffer is known to be this slot's alone.
    pub is_exclusive: u32,
}

impl Slot {
    /// Its id is past any buffer's, so that using it fails.
    const EMPTY: Self = Self { address: Address(std::ptr::null_mut()), buffer: BufferId(u32::MAX), is_exclusive: 0 };
}

#[derive(Default)]
struct Buffer {
    /// One in use has exactly one of these two.
    tensor: Option<Tensor>,
    block: Option<Block>,
    slots: usize,
    /// Of a tensor that the frame made.
    class: Option<ClassId>,
    /// Its address, unless somebody outside may hold it.
    writable: Option<Address>,
}

/// Tensors that take turns to carry a small value out.
#[derive(Default)]
struct Ring {
    tensors: Vec<Tensor>,
    next: usize,
    /// The last one that came in, if the port is paired. Passing it on saves counting references.
    returned: Vec<Tensor>,
    has_given: bool,
}

pub struct Memory {
    arena: Counted<Line>,
    heap: Heap,
    /// By [`SlotId`], in the array that native code indexes.
    slots: Vec<Slot>,
    buffers: PrimaryMap<BufferId, Buffer>,
    /// Buffers that no slot names.
    spare: PrimaryMap<ClassId, Vec<BufferId>>,
    /// Entries without a tensor.
    vacant: Vec<BufferId>,
    rings: PrimaryMap<RingId, Ring>,
}

impl Buffer {
    /// The address, if nobody outside holds it.
    #[inline]
    fn reclaim(&mut self) -> Option<Address> {
        if self.writable.is_none() {
            self.writable = Some(Address(self.tensor.as_mut()?.unshared_bytes()?.as_mut_ptr()));
        }
        self.writable
    }
}

fn allocate(ty: Ty) -> Result<Tensor> {
    if ty.bytes() >= 1 << 30 && Vec::<u8>::new().try_reserve_exact(ty.bytes()).is_err() {
        let message = format!("no memory for {} elements of {}, {} bytes", ty.count, ty.element, ty.bytes());
        return Err(Diagnostic::new(ErrorKind::OutOfMemory, message));
    }
    Ok(Tensor::zeros(ty.element, &[ty.count]))
}

#[cold]
fn mismatch(port: &Port, tensor: &Tensor) -> Diagnostic {
    let (expected, found) = (Type::tensor(port.ty.element, &port.shape), Type::of(tensor));
    Diagnostic::failed(format!("expected a value of type {expected}, found {found}"))
}

impl Memory {
    pub fn new(program: &Program) -> Self {
        let mut memory = Self {
            arena: Counted::filled(program.arena_bytes.div_ceil(size_of::<Line>()), Line::zeroed()),
            heap: Heap::new(program.residents.iter().map(|slot| program.cells[program.slots[slot]].ty.bytes())),
            slots: vec![Slot::EMPTY; program.slots.len()],
            buffers: PrimaryMap::new(),
            spare: program.classes.keys().map(|_| Vec::new()).collect(),
            vacant: Vec::new(),
            rings: std::iter::repeat_with(Ring::default).take(program.rings).collect(),
        };
        for (at, bytes) in &program.arena_constants {
            memory.arena_mut()[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        program.slot_constants.iter().for_each(|(slot, tensor)| memory.hold(*slot, tensor.clone(), None));
        memory
    }

    #[inline]
    pub fn arena_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.arena)
    }

    #[inline]
    pub fn read<T: Pod>(&self, at: usize) -> T {
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice::<_, u8>(&self.arena)[at..at + size_of::<T>()])
    }

    /// The arena and the slots, for native code.
    #[inline]
    pub fn bases(&mut self) -> (*mut u8, *mut Slot) {
        (self.arena.as_mut_ptr().cast(), self.slots.as_mut_ptr())
    }

    #[inline]
    pub fn addresses(&mut self, operands: &[Operand], addresses: &mut Vec<Address>) {
        let arena = self.arena.as_mut_ptr().cast::<u8>();
        addresses.clear();
        addresses.extend(operands.iter().map(|operand| {
            let base = match operand.place {
                Place::Arena(at) => arena.wrapping_add(at),
                Place::Slot(slot) => self.slots[slot.index()].address.0,
            };
            let shift = operand.shift.map_or(0, |shift| self.read::<i64>(shift.at) as isize * shift.element_size);
            Address(base.wrapping_offset(operand.offset + shift))
        }));
    }

    fn hold(&mut self, slot: SlotId, tensor: Tensor, class: Option<ClassId>) {
        let buffer = self.vacancy();
        // Only for reading. A slot gets an address for writing when it becomes exclusive.
        let address = Address(tensor.bytes().as_ptr().cast_mut());
        self.slots[slot.index()] = Slot { address, buffer, is_exclusive: 0 };
        self.buffers[buffer] = Buffer { tensor: Some(tensor), block: None, slots: 1, class, writable: None };
    }

    fn hold_block(&mut self, slot: SlotId, block: Block, address: Address) {
        let buffer = self.vacancy();
        self.slots[slot.index()] = Slot { address, buffer, is_exclusive: 1 };
        self.buffers[buffer] =
            Buffer { tensor: None, block: Some(block), slots: 1, class: None, writable: Some(address) };
    }

    fn vacancy(&mut self) -> BufferId {
        self.vacant.pop().unwrap_or_else(|| self.buffers.push(Buffer::default()))
    }

    fn vacate(&mut self, buffer: BufferId) {
        self.vacant.push(buffer);
        self.buffers[buffer].tensor = None;
        self.buffers[buffer].block.take().into_iter().for_each(|block| self.heap.give_back(block));
    }

    /// For the end of a run.
    pub fn rest(&mut self) {
        self.heap.rest();
    }

    #[inline]
    fn is_exclusive(&mut self, slot: SlotId) -> bool {
        let slot = &mut self.slots[slot.index()];
        let buffer = &mut self.buffers[slot.buffer];
        if slot.is_exclusive == 0
            && buffer.slots == 1
            && let Some(address) = buffer.reclaim()
        {
            slot.address = address;
            slot.is_exclusive = 1;
        }
        slot.is_exclusive == 1
    }

    #[inline]
    pub fn acquire(&mut self, slot: SlotId, class: ClassId, donor: Option<SlotId>, program: &Program) -> Result<()> {
        let is_resident = program.residents.contains(slot);
        let suits = |donor: &SlotId| is_resident || self.buffers[self.slots[donor.index()].buffer].block.is_none();
        if let Some(donor) = donor.filter(suits).filter(|&donor| self.is_exclusive(donor)) {
            // The donor is released as soon as the kernel has run.
            self.slots[slot.index()] = self.slots[donor.index()];
            self.buffers[self.slots[slot.index()].buffer].slots += 1;
            return Ok(());
        }
        if is_resident && let Some((block, address)) = self.heap.take(program.classes[class].bytes()) {
            self.hold_block(slot, block, Address(address));
            return Ok(());
        }
        // The latest is the likeliest to be in the cache.
        let spare = &mut self.spare[class];
        if let Some(at) = spare.iter().rposition(|&buffer| self.buffers[buffer].reclaim().is_some()) {
            let buffer = spare.remove(at);
            self.buffers[buffer].slots = 1;
            self.slots[slot.index()] = Slot { buffer, ..Slot::EMPTY };
        } else {
            if spare.len() >= LENT {
                let oldest = spare.remove(0);
                self.vacate(oldest);
            }
            self.hold(slot, allocate(program.classes[class])?, Some(class));
        }
        assert!(self.is_exclusive(slot), "nobody else holds a spare buffer");
        Ok(())
    }

    #[inline]
    pub fn own(&mut self, slot: SlotId, class: ClassId, program: &Program, context: &mut Context) -> Result<()> {
        if self.is_exclusive(slot) {
            return Ok(());
        }
        let shared = self.slots[slot.index()];
        self.acquire(slot, class, None, program)?;
        let addresses = [shared, self.slots[slot.index()]].map(|slot| slot.address.0);
        #[allow(unsafe_code)]
        // SAFETY: the verifier has held both buffers to the size of the class, and the new one is this slot's alone.
        unsafe {
            CopyBytes(program.classes[class].bytes()).run(&addresses, context)
        };
        self.let_go(shared.buffer, true);
        Ok(())
    }

    #[inline]
    pub fn release(&mut self, slot: SlotId, keep: bool) {
        self.let_go(self.slots[slot.index()].buffer, keep);
    }

    #[inline]
    fn let_go(&mut self, index: BufferId, keep: bool) {
        let buffer = &mut self.buffers[index];
        buffer.slots -= 1;
        match buffer.class {
            _ if buffer.slots > 0 => {}
            Some(class) if keep => self.spare[class].push(index),
            _ => self.vacate(index),
        }
    }

    #[inline]
    pub fn share(&mut self, from: SlotId, to: SlotId) {
        self.slots[from.index()].is_exclusive = 0;
        self.buffers[self.slots[from.index()].buffer].slots += 1;
        self.move_slot(from, to);
    }

    #[inline]
    pub fn move_slot(&mut self, from: SlotId, to: SlotId) {
        self.slots[to.index()] = self.slots[from.index()];
    }

    /// If `recycle`, a buffer that the frame made is used again once the tensor is dropped. Otherwise it is given away.
    #[inline(always)]
    pub fn export(&mut self, port: &Port, recycle: bool, values: &mut Vec<Tensor>) {
        match port.place {
            Place::Arena(at) => {
                let bytes = &bytemuck::cast_slice(&self.arena)[at..at + port.bytes];
                let ring = &mut self.rings[port.ring];
                match ring.returned.first_mut().and_then(Tensor::unshared_bytes) {
                    Some(free) => {
                        free.copy_from_slice(bytes);
                        pass(&mut ring.returned, values);
                    }
                    None => ring.carry(port, bytes, values),
                }
            }
            Place::Slot(slot) => values.push(self.export_slot(slot, port, recycle)),
        }
    }

    fn export_slot(&mut self, slot: SlotId, port: &Port, recycle: bool) -> Tensor {
        let slot = &mut self.slots[slot.index()];
        let index = slot.buffer;
        let buffer = &mut self.buffers[index];
        // Whoever gets the tensor shares the buffer.
        slot.is_exclusive = 0;
        buffer.writable = None;
        let tensor = buffer.tensor.clone().expect("a slot that is no resident has a tensor");
        if port.is_last {
            self.let_go(index, recycle);
        }
        if port.ty == Ty::BOXED { tensor } else { tensor.retyped(port.ty.element).reshaped(&port.shape) }
    }

    /// Takes the last of the values.
    #[inline(always)]
    pub fn import(&mut self, port: &Port, values: &mut Vec<Tensor>) -> Result<()> {
        let tensor = &values[values.len() - 1];
        // Kernels rely on this, so it is not left to the caller.
        if port.ty != Ty::BOXED && (tensor.element() != port.ty.element || tensor.bytes().len() != port.bytes) {
            return Err(mismatch(port, tensor));
        }
        match port.place {
            Place::Arena(at) => {
                self.arena_mut()[at..at + port.bytes].copy_from_slice(tensor.bytes());
                let returned = &mut self.rings[port.ring].returned;
                if port.is_paired && returned.is_empty() {
                    pass(values, returned)
                } else {
                    values.truncate(values.len() - 1)
                }
            }
            Place::Slot(slot) => values.pop().into_iter().for_each(|tensor| self.hold(slot, tensor, None)),
        }
        Ok(())
    }
}

/// Moves the last tensor of a list to the end of another.
#[inline(always)]
fn pass(from: &mut Vec<Tensor>, to: &mut Vec<Tensor>) {
    if to.is_empty() && from.len() == 1 { std::mem::swap(from, to) } else { to.extend(from.pop()) }
}

impl Ring {
    fn carry(&mut self, port: &Port, bytes: &[u8], values: &mut Vec<Tensor>) {
        self.returned.clear();
        let count = self.tensors.len();
        for _ in 0..count {
            self.next = if self.next + 1 < count { self.next + 1 } else { 0 };
            if let Some(free) = self.tensors[self.next].unshared_bytes() {
                free.copy_from_slice(bytes);
                return values.push(self.tensors[self.next].clone());
            }
        }
        values.push(Tensor::from_raw(port.ty.element, &port.shape, bytes));
        // A paired port keeps no hold on its first tensor, so that the other half can refill it and send it back.
        if !port.is_paired || std::mem::replace(&mut self.has_given, true) {
            if count >= LENT {
                self.tensors.clear();
            }
            self.tensors.extend(values.last().cloned());
        }
    }
}
