//! The vector instructions that kernels use, picked at run time.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

/// Whether the baseline has a fused multiply-add.
pub(crate) const BASELINE_FMA: bool = cfg!(target_arch = "aarch64");

impl Isa {
    /// All that this machine has, the widest last.
    pub fn available() -> Vec<Self> {
        #[allow(unused_mut)]
        let mut all = vec![Self(Level::Baseline)];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") {
                all.push(Self(Level::Avx2));
                if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
                    all.push(Self(Level::Avx512));
                }
            }
        }
        all
    }

    pub(crate) fn vector_bytes(self) -> usize {
        match self.0 {
            Level::Baseline => 16,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => 32,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => 64,
        }
    }

    /// How many vector registers there are.
    pub(crate) fn registers(self) -> usize {
        if self.vector_bytes() == 64 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
    }

    /// Whether one instruction multiplies two pairs of `bf16` in each lane, and adds up the products.
    pub fn has_bf16_dots(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.0 == Level::Avx512 && std::arch::is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// The same for four pairs of bytes.
    pub(crate) fn has_i8_dots(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.0 == Level::Avx512 && std::arch::is_x86_feature_detected!("avx512vnni");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// The same for two pairs of `i16`.
    pub(crate) fn has_i16_dots(self) -> bool {
        self.0 != Level::Baseline
    }
}

/// The widest.
impl Default for Isa {
    fn default() -> Self {
        Self::available().pop().expect("every machine has the baseline")
    }
}

/// Defines `$name::<T>(isa)`, which gives `$body::<T, FMA>` compiled for that instruction set.
macro_rules! for_each_isa {
    ($visibility:vis fn $name:ident<T: $bound:ident>($($argument:ident: $ty:ty),*) = $body:ident) => {
        $visibility fn $name<T: $bound>(isa: $crate::Isa) -> unsafe extern "C" fn($($ty),*) {
            unsafe extern "C" fn baseline<T: $bound>($($argument: $ty),*) {
                // SAFETY: the caller keeps the body's contract.
                unsafe { $body::<T, { $crate::isa::BASELINE_FMA }>($($argument),*) }
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma")]
            unsafe extern "C" fn avx2<T: $bound>($($argument: $ty),*) {
                // SAFETY: as above, and an `Isa` exists only if the machine has it.
                unsafe { $body::<T, true>($($argument),*) }
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
            unsafe extern "C" fn avx512<T: $bound>($($argument: $ty),*) {
                // SAFETY: as above.
                unsafe { $body::<T, true>($($argument),*) }
            }
            match isa.0 {
                $crate::isa::Level::Baseline => baseline::<T>,
                #[cfg(target_arch = "x86_64")]
                $crate::isa::Level::Avx2 => avx2::<T>,
                #[cfg(target_arch = "x86_64")]
                $crate::isa::Level::Avx512 => avx512::<T>,
            }
        }
    };
}
pub(crate) use for_each_isa;
