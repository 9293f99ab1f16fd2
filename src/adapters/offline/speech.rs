//! The planner speaks two languages.

use crate::domain::language::Language;

pub fn pick<T>(language: Language, english: T, vietnamese: T) -> T {
    if language == Language::Vietnamese { vietnamese } else { english }
}
