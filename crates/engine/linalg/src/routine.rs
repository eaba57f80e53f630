//! What each custom call that JAX emits for a CPU or a TPU asks for.
//!
//! The layouts on those calls only say how XLA stores a matrix for LAPACK, so they change nothing here.

/// Looks up an integer in a call's configuration. LAPACK's options are character codes, and booleans are 0 or 1.
pub type Settings<'a> = dyn Fn(&str) -> Option<i64> + 'a;

/// How a triangular solve reads its matrix `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triangle {
    /// Solves `a x = b` if set, else `x a = b`.
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transpose: bool,
    pub conjugate: bool,
}

/// Which singular vectors are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    None,
    Thin,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Getrf,
    Potrf {
        lower: bool,
    },
    Trsm(Triangle),
    Geqrf,
    Geqp3,
    Orgqr,
    Ormqr {
        left: bool,
        adjoint: bool,
    },
    /// The rows and columns to reduce, counted from 0.
    Gehrd {
        start: usize,
        end: usize,
    },
    Sytrd {
        lower: bool,
    },
    Gtsv,
    Syevd {
        lower: bool,
    },
    Gesdd(Vectors),
    Gees,
    Geev {
        left: bool,
        right: bool,
    },
    PerturbedGtsv,
    /// Gives the permutation in place of `info`, and counts from 0.
    LuDecomposition,
    /// Has no `info`, and fails with NaN.
    Eigh {
        lower: bool,
        sorts: bool,
    },
    /// StableHLO's op. The other triangle is zero, and a matrix that is not positive definite gives NaN.
    Cholesky {
        lower: bool,
    },
}

impl Routine {
    /// None if the target is not known.
    pub fn of_call(target: &str, settings: &Settings) -> Option<Self> {
        let lapack = || target.strip_prefix("lapack_")?.strip_prefix(['s', 'd', 'c', 'z'])?.strip_suffix("_ffi");
        let is = |name: &str, code: u8| settings(name) == Some(code.into());
        let lower = || !is("uplo", b'U');
        let bound = |name: &str| settings(name).map(|at| at.max(0) as usize);
        Some(match (target, lapack().unwrap_or_default()) {
            (_, "getrf") => Self::Getrf,
            (_, "potrf") => Self::Potrf { lower: lower() },
            (_, "trsm") => Self::Trsm(Triangle {
                left_side: is("side", b'L'),
                lower: lower(),
                unit_diagonal: is("diag", b'U'),
                transpose: is("trans_x", b'T') || is("trans_x", b'C'),
                conjugate: is("trans_x", b'C'),
            }),
            (_, "geqrf") | ("Qr", _) => Self::Geqrf,
            (_, "geqp3") => Self::Geqp3,
            (_, "orgqr" | "ungqr") | ("ProductOfElementaryHouseholderReflectors", _) => Self::Orgqr,
            (_, "ormqr" | "unmqr") => Self::Ormqr { left: is("left", 1), adjoint: is("transpose", 1) },
            (_, "gehrd") => Self::Gehrd {
                start: bound("low").unwrap_or(1).saturating_sub(1),
                end: bound("high").unwrap_or(usize::MAX),
            },
            (_, "sytrd" | "hetrd") => Self::Sytrd { lower: lower() },
            (_, "gtsv") => Self::Gtsv,
            (_, "syevd" | "heevd") => Self::Syevd { lower: lower() },
            (_, "gesdd" | "gesvd") if is("mode", b'A') => Self::Gesdd(Vectors::Full),
            (_, "gesdd" | "gesvd") if is("mode", b'N') => Self::Gesdd(Vectors::None),
            (_, "gesdd" | "gesvd") => Self::Gesdd(Vectors::Thin),
            (_, "gees") => Self::Gees,
            (_, "geev") => Self::Geev { left: is("compute_left", b'V'), right: is("compute_right", b'V') },
            ("tridiagonal_solve_perturbed_ffi", _) => Self::PerturbedGtsv,
            ("LuDecomposition", _) => Self::LuDecomposition,
            ("Eigh", _) => Self::Eigh { lower: lower(), sorts: !is("sort", 0) },
            _ => return None,
        })
    }

    pub(crate) fn operands(self) -> usize {
        match self {
            Self::Trsm(_) | Self::Geqp3 | Self::Orgqr => 2,
            Self::Ormqr { .. } => 3,
            Self::Gtsv | Self::PerturbedGtsv => 4,
            _ => 1,
        }
    }

    pub(crate) fn takes_square(self) -> bool {
        use Routine as R;
        match self {
            R::Potrf { .. } | R::Cholesky { .. } | R::Trsm(_) | R::Gehrd { .. } | R::Sytrd { .. } => true,
            R::Syevd { .. } | R::Eigh { .. } | R::Gees | R::Geev { .. } => true,
            R::Getrf | R::LuDecomposition | R::Geqrf | R::Geqp3 | R::Orgqr | R::Ormqr { .. } | R::Gesdd(_) => false,
            R::Gtsv | R::PerturbedGtsv => false,
        }
    }
}
