//! Bytes that can also be read as words, so that a table is used where it was read.

use std::fs::File;
use std::io::{self, Read};

#[derive(Clone, Default)]
pub struct Buffer {
    /// May be longer than the content: a reused buffer is not cleared.
    words: Vec<u32>,
    len: usize,
}

impl Buffer {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut buffer = Self::default();
        buffer.resize(bytes.len()).copy_from_slice(bytes);
        buffer
    }

    /// Sets the length, and gives the bytes for the caller to overwrite; old content is not kept.
    pub fn resize(&mut self, len: usize) -> &mut [u8] {
        if self.words.len() * 4 < len {
            self.words = Vec::new();
            self.words = vec![0; len.div_ceil(4)];
        }
        self.len = len;
        &mut bytemuck::cast_slice_mut(&mut self.words)[..len]
    }

    /// Replaces the content by the next `len` bytes of `file`, or by as many as it has.
    pub fn read_from(&mut self, mut file: &File, len: usize) -> io::Result<()> {
        let bytes = self.resize(len);
        let mut filled = 0;
        while filled < len {
            match file.read(&mut bytes[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.len = filled;
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    #[inline]
    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    pub(super) fn words_mut(&mut self) -> &mut [u32] {
        &mut self.words
    }

    pub(super) fn from_words(words: Vec<u32>, len: usize) -> Self {
        Self { words, len }
    }
}
