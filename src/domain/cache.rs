//! What was used lately and could be read again from the store, within a limit on its size.

use std::hash::Hash;

use hashlink::LinkedHashMap;
use jiff::{SignedDuration, Timestamp};

/// So that a quiet process gives the memory back.
const KEPT_UNUSED: SignedDuration = SignedDuration::from_mins(10);

struct Kept<V> {
    value: V,
    bytes: usize,
    at: Timestamp,
}

pub struct Cache<K, V> {
    /// Oldest first.
    kept: LinkedHashMap<K, Kept<V>>,
    bytes: usize,
    most_bytes: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(most_bytes: usize) -> Self {
        Self { kept: LinkedHashMap::new(), bytes: 0, most_bytes }
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.kept.get(key).map(|kept| &kept.value)
    }

    pub fn take(&mut self, key: &K) -> Option<V> {
        self.kept.remove(key).inspect(|kept| self.bytes -= kept.bytes).map(|kept| kept.value)
    }

    /// One that would push out all the others is not kept.
    pub fn put(&mut self, key: K, value: V, bytes: usize, now: Timestamp) {
        self.take(&key);
        if bytes <= self.most_bytes / 2 {
            self.bytes += bytes;
            self.kept.insert(key, Kept { value, bytes, at: now });
        }
        self.trim(now);
    }

    pub fn trim(&mut self, now: Timestamp) {
        while let Some((_, oldest)) = self.kept.front()
            && (self.bytes > self.most_bytes || now.duration_since(oldest.at) > KEPT_UNUSED)
        {
            self.bytes -= oldest.bytes;
            self.kept.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_when_it_is_full_and_all_go_in_time() {
        let (mut cache, now) = (Cache::new(100), Timestamp::UNIX_EPOCH);
        for (key, bytes) in [('a', 40), ('b', 40), ('a', 40), ('c', 40), ('d', 51)] {
            cache.put(key, (), bytes, now);
        }
        assert_eq!(['a', 'b', 'c', 'd'].map(|key| cache.get(&key).is_some()), [true, false, true, false]);
        cache.trim(now + 2 * KEPT_UNUSED);
        assert_eq!((cache.get(&'c'), cache.bytes), (None, 0));
    }
}
