//! A loop over the first axis of a tensor.

use tandem_ir::OpKind;

use super::{Emitter, Val, ids};

/// What one trip gives: a row of the result, and the next state.
type Trip<'e> = (Val<'e>, Vec<Val<'e>>);

impl Emitter {
    /// Calls `trip` with each row and the state, whose types must not change. Gives the rows that it gave, which must
    /// have the type of the first part of the state, and the last state.
    pub fn scan<'e, E>(
        &'e self,
        rows: Val<'e>,
        first: &[Val<'e>],
        trip: impl Fn(Val<'e>, &[Val<'e>]) -> Result<Trip<'e>, E>,
    ) -> Result<Trip<'e>, E> {
        let (count, zero) = (rows.size(0), self.index(0));
        let at = |index: Val<'e>, rank: usize| [vec![index], vec![zero; rank.saturating_sub(1)]].concat();
        // The counter, the rows so far, and the caller's state.
        let body = |all: &[Val<'e>]| {
            let row = rows.dynamic_slice(&at(all[0], rows.rank()), &rows.dims_keeping(&[0]));
            let (given, next) = trip(row.reshape(&rows.dims_without(&[0])), &all[2..])?;
            let next = next.into_iter().zip(first).map(|(next, first)| next.broadcast_to(&first.dims()));
            let gathered = all[1].update_slice(given.expand(0), &at(all[0], all[1].rank()));
            Ok([all[0] + 1.0, gathered].into_iter().chain(next).collect::<Vec<_>>())
        };
        let blank = self.zeros(first[0].element(), &[&[count], &first[0].dims()[..]].concat());
        let mut all = [&[zero, blank], first].concat();
        if self.eager.get() || count == 0 {
            // A loop is never folded, but its trips are.
            all = (0..count).try_fold(all, |all, _| body(&all))?;
        } else {
            let types: Vec<_> = all.iter().map(|part| part.ty()).collect();
            let condition = self.region(&types, |all| vec![all[0].lt(count as f64)]);
            let mut outcome = Ok(());
            let body = self.region(&types, |all| body(all).map_err(|error| outcome = Err(error)).unwrap_or(all.into()));
            outcome?;
            let repeat = self.draft(OpKind::While, &ids(&all), types, &[condition, body]);
            if let Err(error) = tandem_ir::verify_op(&self.module(), repeat) {
                self.fail(error);
            }
            all = self.vals(&self.append(repeat));
        }
        Ok((all[1], all.split_off(2)))
    }
}
