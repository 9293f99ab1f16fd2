//! Encrypting what is stored for a user, with AES-256-GCM.

use std::{io::Write, path::Path};

use anyhow::Context;
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub struct Seal(RandomizedNonceKey);

impl Seal {
    pub fn new(key: &SecretString) -> Self {
        Self(
            RandomizedNonceKey::new(&AES_256_GCM, &Sha256::digest(key.expose_secret()))
                .expect("SHA-256 gives 32 bytes"),
        )
    }

    /// With the key in `path`, which is made if it is not there.
    pub fn from_file(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            write!(file, "{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())?;
            file.as_file().sync_all()?;
            // Another process may have been quicker.
            let _ = file.persist_noclobber(path);
        }
        let key = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::new(&key.trim().into()))
    }

    /// It opens only for the same `owner`, so a row that is copied to another user is of no use.
    pub fn close(&self, owner: &str, value: &impl Serialize) -> Option<Vec<u8>> {
        let mut text = serde_json::to_vec(value).ok()?;
        let nonce = self.0.seal_in_place_append_tag(Aad::from(owner), &mut text).ok()?;
        Some([nonce.as_ref().as_slice(), &text].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, owner: &str, mut sealed: Vec<u8>) -> Option<T> {
        let (nonce, text) = sealed.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        serde_json::from_slice(self.0.open_in_place(nonce, Aad::from(owner), text).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_owner_open_it() {
        let (seal, other) = (Seal::new(&"one".into()), Seal::new(&"two".into()));
        let sealed = seal.close("alice", &"a-token").unwrap();
        assert!(!String::from_utf8_lossy(&sealed).contains("a-token"));
        let opened = [(&seal, "alice"), (&seal, "bob"), (&other, "alice")]
            .map(|(seal, owner)| seal.open::<String>(owner, sealed.clone()));
        assert_eq!(opened, [Some("a-token".into()), None, None]);
        assert_eq!(seal.open::<String>("alice", vec![1]), None);
    }
}
