//! Authenticated streaming encryption: AES-256-GCM in the STREAM construction, with a key for each object.

use std::io::{self, Read, Write};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Error, Result};

const MAGIC: &[u8; 8] = b"coppice\x01";
const KEY_ID: usize = 8;
const SALT: usize = 32;
const FRAME: usize = 64 << 10;
const TAG: usize = 16;

type Key = [u8; 32];

/// The first encrypts, and any decrypts. Deliberately not `Debug`.
#[derive(Clone, PartialEq)]
pub struct Keys {
    current: Key,
    old: Vec<Key>,
}

impl Keys {
    /// `None` unless each is 32 bytes in base64. The old ones are separated by white space.
    pub fn parse(current: &str, old: &str) -> Option<Self> {
        let parse = |text: &str| BASE64_STANDARD.decode(text.trim()).ok()?.try_into().ok();
        Some(Self { current: parse(current)?, old: old.split_whitespace().map(parse).collect::<Option<_>>()? })
    }

    /// A new key, in base64.
    pub fn generate() -> io::Result<String> {
        Ok(BASE64_STANDARD.encode(random::<32>()?))
    }

    pub fn is_rotating(&self) -> bool {
        !self.old.is_empty()
    }

    pub(super) fn current_id(&self) -> String {
        hex::encode(id(&self.current))
    }
}

fn id(key: &Key) -> Vec<u8> {
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, key);
    aws_lc_rs::hmac::sign(&key, b"coppice key id").as_ref()[..KEY_ID].into()
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map(|()| bytes).map_err(io::Error::other)
}

/// Numbers the frames of one object. Only the last is short, so none can be dropped, moved or cut off unnoticed.
struct Frames {
    key: LessSafeKey,
    count: u64,
}

impl Frames {
    fn new(key: &Key, salt: &[u8], binding: &str) -> io::Result<Self> {
        let (secret, info) = (Salt::new(HKDF_SHA256, salt).extract(key), [MAGIC, binding.as_bytes()]);
        let key = UnboundKey::from(secret.expand(&info, &AES_256_GCM).map_err(io::Error::other)?);
        Ok(Self { key: LessSafeKey::new(key), count: 0 })
    }

    fn next_nonce(&mut self, last: bool) -> Nonce {
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&self.count.to_be_bytes());
        nonce[11] = last.into();
        self.count += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

pub struct Sealer<W> {
    out: W,
    frames: Frames,
    frame: Vec<u8>,
}

impl<W: Write> Sealer<W> {
    /// The result opens only under the same `binding`.
    pub fn new(mut out: W, keys: &Keys, binding: &str) -> io::Result<Self> {
        let salt = random::<SALT>()?;
        out.write_all(&[&MAGIC[..], &id(&keys.current), &salt].concat())?;
        Ok(Self { out, frames: Frames::new(&keys.current, &salt, binding)?, frame: Vec::new() })
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.seal().map(|()| self.out)
    }

    fn seal(&mut self) -> io::Result<()> {
        let nonce = self.frames.next_nonce(self.frame.len() < FRAME);
        self.frames.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut self.frame).map_err(io::Error::other)?;
        self.out.write_all(&self.frame).map(|()| self.frame.clear())
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(FRAME - self.frame.len());
        self.frame.extend_from_slice(&bytes[..taken]);
        if self.frame.len() == FRAME {
            self.seal()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives out no byte before its frame is authenticated.
pub struct Opener<R> {
    sealed: R,
    frames: Frames,
    frame: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl<R: Read> Opener<R> {
    pub fn new(mut sealed: R, keys: &Keys, binding: &str) -> Result<Self> {
        let mut header = Vec::new();
        (&mut sealed).take((MAGIC.len() + KEY_ID + SALT) as u64).read_to_end(&mut header)?;
        let rest = header.strip_prefix(MAGIC).filter(|rest| rest.len() == KEY_ID + SALT);
        let unknown = || Error::Damaged("its header is not of a format that this release knows".into());
        let (key_id, salt) = rest.ok_or_else(unknown)?.split_at(KEY_ID);
        let key = keys.old.iter().chain([&keys.current]).find(|key| id(key) == key_id).ok_or(Error::WrongKey)?;
        Ok(Self { sealed, frames: Frames::new(key, salt, binding)?, frame: Default::default(), ended: false })
    }
}

impl<R: Read> Read for Opener<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.frame.position() == self.frame.get_ref().len() as u64 {
            let mut frame = Vec::with_capacity(FRAME + TAG);
            let last = (&mut self.sealed).take((FRAME + TAG) as u64).read_to_end(&mut frame)? < FRAME + TAG;
            let nonce = self.frames.next_nonce(last);
            let opened = self.frames.key.open_in_place(nonce, Aad::empty(), &mut frame).map(|plain| plain.len());
            frame.truncate(opened.map_err(|_| Error::Damaged("it was changed, cut short or moved".into()))?);
            (self.frame, self.ended) = (io::Cursor::new(frame), last);
        }
        self.frame.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn open(sealed: &[u8], keys: &Keys, binding: &str) -> Result<Vec<u8>> {
        let mut plain = Vec::new();
        Opener::new(sealed, keys, binding)?.read_to_end(&mut plain)?;
        Ok(plain)
    }

    #[test]
    fn every_change_is_detected_at_every_length() {
        let [key, other] = [(); 2].map(|()| Keys::generate().unwrap());
        let keys = Keys::parse(&key, "").unwrap();
        for length in [0, 1, FRAME - 1, FRAME, FRAME + 1, 2 * FRAME] {
            let (plain, mut sealer) = (vec![7; length], Sealer::new(Vec::new(), &keys, "here").unwrap());
            sealer.write_all(&plain).unwrap();
            let sealed = sealer.finish().unwrap();
            assert_eq!(open(&sealed, &Keys::parse(&other, &key).unwrap(), "here").unwrap(), plain);
            assert_matches!(open(&sealed, &Keys::parse(&other, "").unwrap(), "here"), Err(Error::WrongKey));
            assert_matches!(open(&sealed, &keys, "there"), Err(Error::Damaged(_)));
            open(&[&sealed[..], b"x"].concat(), &keys, "here").unwrap_err();
            for at in (0..64).chain([48 + FRAME + TAG, sealed.len() - TAG, sealed.len() - 1]) {
                let mut flipped = sealed.clone();
                let Some(byte) = flipped.get_mut(at) else { continue };
                *byte ^= 1;
                open(&flipped, &keys, "here").unwrap_err();
                open(&sealed[..at], &keys, "here").unwrap_err();
            }
        }
    }
}
