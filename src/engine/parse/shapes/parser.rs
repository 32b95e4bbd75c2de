//! The interface of a shape.

use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::Line;
use crate::engine::scope::Scope;
use crate::engine::window::WindowEnd;

pub trait ShapeParser {
    /// Whether `line` is of this shape.
    fn accepts(&self, line: &[u8], policy: &Policy) -> bool;

    /// Emits or holds a line that `accepts` returned true for.
    fn push_line(&mut self, line: Line, policy: &Policy, scope: &Scope, sink: &mut Sink);

    /// Emits what is held, because a line of another kind follows.
    fn finish(&mut self, _scope: &Scope, _sink: &mut Sink) {}

    /// Emits what is held, although its lines may continue in the next window.
    fn end_window(&mut self, _end: WindowEnd, scope: &Scope, sink: &mut Sink) {
        self.finish(scope, sink);
    }
}
