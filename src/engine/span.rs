//! A reference-counted slice of a window, or of text that a stage has built.

use std::ops::Deref;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Span {
    buffer: Option<Rc<Vec<u8>>>,
    start: u32,
    end: u32,
}

impl Span {
    /// A span for `bytes`. It shares the buffer of `self` if `bytes` lies in it, and copies otherwise.
    #[inline]
    pub fn share(&self, bytes: &[u8]) -> Self {
        let Some(buffer) = &self.buffer else { return bytes.into() };
        let start = (bytes.as_ptr() as usize).wrapping_sub(buffer.as_ptr() as usize);
        if start >= buffer.len() {
            return bytes.into();
        }
        Self {
            buffer: Some(buffer.clone()),
            start: start as u32,
            end: (start + bytes.len()) as u32,
        }
    }

    /// Copies the bytes out of a larger buffer. A span that outlives its window must be detached, or
    /// it keeps the whole window in memory.
    pub fn detach(&mut self) {
        if self.buffer.as_ref().is_some_and(|buffer| buffer.capacity() > 2 * self.len() + 64) {
            *self = self[..].into();
        }
    }

    /// The underlying buffer, unless another span shares it.
    pub fn into_buffer(self) -> Option<Vec<u8>> {
        Rc::into_inner(self.buffer?)
    }
}

impl Deref for Span {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer[self.start as usize..self.end as usize])
    }
}

impl From<Vec<u8>> for Span {
    fn from(bytes: Vec<u8>) -> Self {
        Self { start: 0, end: bytes.len() as u32, buffer: Some(Rc::new(bytes)) }
    }
}

impl From<&[u8]> for Span {
    fn from(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::default() } else { bytes.to_vec().into() }
    }
}

impl From<String> for Span {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}
