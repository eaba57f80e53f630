//! The orders in which a region's tasks may run. Like XLA's memory scheduler, the model tries a few and keeps the best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tasks::{Indices, Tasks};

pub(super) fn orders(all: &Tasks) -> Vec<Vec<usize>> {
    let written = (0..all.tasks.len()).collect();
    if all.tasks.len() <= 2 {
        return vec![written];
    }
    let mut followers = vec![Indices::new(); all.tasks.len()];
    for (index, task) in all.tasks.iter().enumerate() {
        task.after.iter().for_each(|&earlier| followers[earlier].push(index));
    }
    vec![written, on_demand(all, &followers), greedy(all, &followers)]
}

/// Depth first: each task runs just before the first that needs it.
fn on_demand(all: &Tasks, followers: &[Indices]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; all.tasks.len()]);
    let last_ones = (0..all.tasks.len()).rev().filter(|&task| followers[task].is_empty());
    let mut pending: Vec<_> = last_ones.map(|task| (task, false)).collect();
    while let Some((task, is_ready)) = pending.pop() {
        if is_ready {
            order.push(task);
        } else if !std::mem::replace(&mut is_seen[task], true) {
            pending.push((task, true));
            // The latest operand has the longest history, and the others should not wait in memory through that.
            pending.extend(all.tasks[task].after.iter().map(|&earlier| (earlier, false)));
        }
    }
    order
}

/// The program's order, except that a task that frees as much as it takes runs as soon as it can.
fn greedy(all: &Tasks, followers: &[Indices]) -> Vec<usize> {
    let mut unread: Vec<_> = all.buffers.iter().map(|buffer| buffer.readers.len()).collect();
    let mut awaited: Vec<_> = all.tasks.iter().map(|task| task.after.len()).collect();
    let rank = |task: usize, unread: &[usize]| {
        let bytes = |buffer: usize| i128::from(all.buffers[buffer].bytes);
        let freed = all.tasks[task].reads.iter().filter(|&&it| unread[it] == 1 && !all.buffers[it].is_kept);
        let taken: i128 = all.tasks[task].writes.iter().map(|write| bytes(write.buffer)).sum();
        (freed.map(|&buffer| bytes(buffer)).sum::<i128>() >= taken, Reverse(task))
    };
    let mut ready: BinaryHeap<_> =
        (0..awaited.len()).filter(|&it| awaited[it] == 0).map(|it| rank(it, &unread)).collect();
    let (mut order, mut is_done) = (Vec::new(), vec![false; all.tasks.len()]);
    while let Some((_, Reverse(task))) = ready.pop() {
        // A task whose rank has risen is in the heap twice.
        if std::mem::replace(&mut is_done[task], true) {
            continue;
        }
        order.push(task);
        for &buffer in &all.tasks[task].reads {
            unread[buffer] -= 1;
            if unread[buffer] == 1 {
                let last = all.buffers[buffer].readers.iter().filter(|&&it| !is_done[it] && awaited[it] == 0);
                ready.extend(last.map(|&reader| rank(reader, &unread)));
            }
        }
        for &follower in &followers[task] {
            awaited[follower] -= 1;
            ready.extend((awaited[follower] == 0).then(|| rank(follower, &unread)));
        }
    }
    order
}
