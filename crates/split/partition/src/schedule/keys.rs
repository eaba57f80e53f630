//! Names messages as TensorFlow does, from one counter for each cluster.

use tandem_ir::Side;

use super::Step;
use crate::Purpose;

/// Names the messages of one block. A reply shares the number of a request if the device does nothing between them.
pub fn name(steps: &mut [Step], channels: &mut usize) {
    let mut after_request = false;
    for step in steps {
        match step {
            Step::Message(message) => {
                *channels += usize::from(!(after_request && message.purpose == Purpose::HostResults));
                let (prefix, suffix) = match message.purpose {
                    Purpose::HostOperands => ("host_compute_channel_", "_args"),
                    Purpose::HostResults => ("host_compute_channel_", "_retvals"),
                    Purpose::LoopPredicate => ("while_condition_channel_", ""),
                    Purpose::BranchPredicate => ("if_predicate_channel_", ""),
                };
                message.key = [prefix, itoa::Buffer::new().format(*channels - 1), suffix].concat().into();
                after_request = message.purpose == Purpose::HostOperands && !message.is_read_later;
            }
            Step::Run(_, sides) => after_request &= !sides.has(Side::Device),
            Step::Receive(_) | Step::Launch(_) | Step::Join(_) => {}
        }
    }
}
