//! Machine code for the small work of hot loops.

use tandem_kernels::map::Formula;

use crate::Native;
use crate::program::{Instruction, Loop, Program};
use crate::run::{Meters, Slot};

#[derive(Clone, Copy)]
pub struct Unit {
    pub entry: unsafe extern "C" fn(*mut u8, *mut Slot, *mut Meters, *mut u64) -> usize,
    pub fuel_shift: u32,
}

pub struct NativeLoop(Vec<(usize, Unit)>);

impl NativeLoop {
    pub fn units(&self) -> &[(usize, Unit)] {
        &self.0
    }
}

pub fn accepts(_: &Formula) -> bool {
    false
}

pub fn patience(_: &[Instruction], _: Native) -> u64 {
    u64::MAX
}

pub fn compile(_: &Program, _: &Loop) -> NativeLoop {
    NativeLoop(Vec::new())
}
