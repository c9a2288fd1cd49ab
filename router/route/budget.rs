//! Filling the list of tools within its limits, while what was sent before keeps its place and its bytes.

use std::cmp::Reverse;
use std::sync::Arc;

use super::picks::Pick;
use super::state::{Carried, State};
use super::wire::Wire;
use super::{LeftOut, Omission};
use crate::catalog::{Entry, Form, View};
use crate::error::{Code, Result};
use crate::providers::Definition;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub tokens: usize,
    pub skills: usize,
}

/// A skill's place in the list.
#[derive(Clone)]
pub(super) struct Seat<'a> {
    pub entry: &'a Arc<Entry>,
    pub form: Form,
    /// The turn on which it was last picked or called.
    pub used: u32,
    place: usize,
}

/// On what ground a skill asks for a seat.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    Picked,
    /// Picked, and to be referred to by a tool search result.
    Referenced,
    /// It was sent before. It keeps its form, and brings nothing new along.
    Carried,
}

/// The list being filled. It is within the limits after every step.
pub(super) struct Budget<'a> {
    view: View<'a>,
    wire: &'a Wire<'a>,
    limits: Limits,
    turn: u32,
    /// What the last turn sent and the caller may still use.
    earlier: Vec<Seat<'a>>,
    /// In the order to be sent.
    pub seats: Vec<Seat<'a>>,
    next_place: usize,
}

impl<'a> Budget<'a> {
    /// `called` is the tools that the model called since `state` was made.
    pub fn new(view: View<'a>, wire: &'a Wire<'a>, limits: Limits, state: &State, called: &[String]) -> Self {
        let mut earlier: Vec<Seat> = Vec::new();
        for (place, carried) in state.skills.iter().enumerate() {
            let Some((_, entry)) = view.serving(&carried.name) else { continue };
            let used = if called.contains(&entry.tool_name) { state.turn } else { carried.used };
            if find(&earlier, entry).is_none() {
                earlier.push(Seat { entry, form: carried.form, used, place });
            }
        }
        let (turn, next_place) = (state.turn.saturating_add(1), state.skills.len());
        Self { view, wire, limits, turn, earlier, seats: Vec::new(), next_place }
    }

    /// Seats what must be sent, or says by how much it cannot be.
    pub fn require(&mut self, picks: &[Pick<'a>]) -> Result<()> {
        let required = picks.iter().filter(|pick| pick.required).map(|pick| pick.entry);
        let referenced = self.earlier.iter().filter(|seat| seat.form == Form::Deferred).map(|seat| seat.entry);
        let entries: Vec<_> = required.chain(referenced).collect();
        if entries.is_empty() && self.wire.is_bare() {
            return Ok(());
        }
        self.seat(&entries, Claim::Picked).map_err(|needed| {
            let Limits { tokens, skills } = self.limits;
            let names: Vec<_> = entries.iter().map(|entry| entry.name()).collect();
            let message = format!(
                "what must be sent (whitelisted skills, `tool_choice` and tools that are always kept{}{}) takes {} \
                 tokens and {} skills, and the limits are {tokens} and {skills}: raise `budget_tokens`, \
                 `context_window` or `max_skills`, or require less",
                if names.is_empty() { "" } else { ": " },
                names.join(", "),
                needed.tokens,
                needed.skills,
            );
            Code::BudgetTooSmall.error(message).with("skills", names).with("needed_tokens", needed.tokens)
        })
    }

    /// Seats a pick with its dependencies, or says why not.
    pub fn offer(&mut self, pick: &Pick<'a>, claim: Claim) -> Option<LeftOut> {
        let Limits { tokens, skills } = self.limits;
        Some(match self.seat(&[pick.entry], claim).err()? {
            needed if needed.skills > skills => {
                pick.left_out(Omission::MaxSkills, format!("it would take the list past {skills} skills"))
            }
            needed => {
                let why =
                    format!("even in compact form it would take the list to {} of {tokens} tokens", needed.tokens);
                pick.left_out(Omission::Budget, why)
            }
        })
    }

    /// Keeps what was sent before, the most recently used first, until the room runs out.
    pub fn carry(&mut self) {
        let mut waiting = self.earlier.clone();
        waiting.sort_by_key(|seat| Reverse(seat.used));
        let _ = waiting.iter().try_for_each(|seat| self.seat(&[seat.entry], Claim::Carried));
    }

    /// Seats `entries` and their dependencies, all or none, making the largest compact until they fit.
    /// The error is what the list would have taken.
    fn seat(&mut self, entries: &[&'a Arc<Entry>], claim: Claim) -> Result<(), Limits> {
        let mut added = Vec::new();
        for entry in self.with_dependencies(entries).into_iter().filter(|entry| find(&self.seats, entry).is_none()) {
            match (find(&self.earlier, entry), claim) {
                (Some(old), Claim::Carried) => added.push(old.clone()),
                (Some(old), _) => added.push(Seat { used: self.turn, ..old.clone() }),
                (None, Claim::Carried) => {}
                (None, _) => {
                    let form = if claim == Claim::Referenced { Form::Deferred } else { Form::Full };
                    added.push(Seat { entry, form, used: self.turn, place: self.next_place });
                    self.next_place += 1;
                }
            }
        }
        let skills = self.seats.len() + added.len();
        if skills > self.limits.skills && !self.seats.is_empty() {
            return Err(Limits { tokens: 0, skills });
        }
        loop {
            let mut seats = [self.seats.as_slice(), &added].concat();
            seats.sort_by_key(|seat| seat.place);
            let definitions = self.definitions(&seats);
            if self.wire.fits(&definitions, self.limits.tokens) && skills <= self.limits.skills {
                self.seats = seats;
                return Ok(());
            }
            let needed = || Limits { tokens: self.wire.tokens(&definitions), skills };
            // A skill that was sent before changes its bytes only when nothing new is left to shrink.
            let shrinkable = added.iter_mut().filter(|seat| claim != Claim::Carried && seat.form == Form::Full);
            let size =
                |seat: &&mut Seat<'a>| (find(&self.earlier, seat.entry).is_none(), self.definition(seat).tokens());
            shrinkable.max_by_key(size).ok_or_else(needed)?.form = Form::Compact;
        }
    }

    /// `entries` and then all that they depend on, as far as the caller may use it.
    pub fn with_dependencies(&self, entries: &[&'a Arc<Entry>]) -> Vec<&'a Arc<Entry>> {
        let mut all: Vec<&Arc<Entry>> = Vec::new();
        let mut queue: std::collections::VecDeque<_> = entries.iter().copied().collect();
        while let Some(entry) = queue.pop_front() {
            if !all.iter().any(|known| Arc::ptr_eq(known, entry)) {
                all.push(entry);
                queue.extend(entry.skill.dependencies.keys().filter_map(|name| Some(self.view.serving(name)?.1)));
            }
        }
        all
    }

    pub fn definition(&self, seat: &Seat<'a>) -> &'a Definition {
        seat.entry.definition(self.wire.format, seat.form)
    }

    pub fn definitions(&self, seats: &[Seat<'a>]) -> Vec<&'a Definition> {
        seats.iter().map(|seat| self.definition(seat)).collect()
    }

    /// What the next turn needs in order to send the same list.
    pub fn state(&self, calls: usize) -> State {
        let carried = |&Seat { entry, form, used, .. }: &Seat| Carried {
            name: entry.name().into(),
            version: entry.skill.version.to_string(),
            used,
            form,
        };
        State { turn: self.turn, calls, skills: self.seats.iter().map(carried).collect() }
    }
}

pub(super) fn find<'s, 'a>(seats: &'s [Seat<'a>], entry: &Arc<Entry>) -> Option<&'s Seat<'a>> {
    seats.iter().find(|seat| Arc::ptr_eq(seat.entry, entry))
}
