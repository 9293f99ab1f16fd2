//! The facts that matter for safety: allergies, diet, health and access needs.

use super::identity::{differ_in_accents, topic};
use crate::domain::text::{fold, spaced};

/// Folded. Each is the beginning of a word, and one that ends in a space is a whole word.
const ALLERGIES: &str = "allerg|alerg|anaphyla|intoleran|hives |reaction to |unvertrag|di ung |แพ้|khong dung nap |过敏|過敏|アレルギー|알레르기|알러지";
const CONDITIONS: &str = "coeliac|celiac|celiaq|zoliakie|gluten|lactose|diabet|asthma|epilep|pregnan|enceinte|schwanger|\
    embarazada|pacemaker|blood pressure|heart condition|insulin|epipen|wheelchair|fauteuil roulant|rollstuhl|\
    silla de ruedas|mobility|disabled|disabilit|crutch|step free|stairs |blind |deaf |hard of hearing|guide dog|service dog|\
    tieu duong |hen suyen |huyet ap |benh tim |mang thai |co bau |xe lan |khuyet tat |khiem thi |khiem thinh |\
    糖尿|轮椅|車椅子|車いす|妊娠|怀孕|당뇨|휠체어|임신";
const DIETS: &str = "vegetari|vegan|pescatari|pescetari|halal|kosher|t eat |not eat |cannot eat |never eat |can t have |cannot have |must avoid |\
    an chay |khong an |khong the an |khong duoc an |khong uong duoc |kieng |素食|吃素|不吃|不能吃|清真|ベジタリアン|ヴィーガン|ビーガン|食べられ|채식|비건|못 먹";
/// They do not say what an allergy is to.
const GENERAL: &str = "allergic allergy allergies intolerant intolerance severe mild have has am dị ứng bị nặng nhẹ";

fn holds(fact: &str, stems: &str) -> bool {
    let words = spaced(fact);
    stems.split('|').any(|stem| match stem.is_ascii() {
        true => words.contains(stem) && words.contains(&format!(" {stem}")),
        false => !words.is_ascii() && words.contains(&fold(stem)),
    })
}

pub fn is_medical(fact: &str) -> bool {
    holds(fact, ALLERGIES) || holds(fact, CONDITIONS)
}

/// Whether a kitchen or a host must know it.
pub fn is_safety_need(fact: &str) -> bool {
    is_medical(fact) || holds(fact, DIETS)
}

/// Whether `text` holds each of the words that say what a medical fact is about, and whose it is.
fn covered(fact: &str, text: &str) -> Vec<bool> {
    let (general, said, is_misspelt) = (topic(GENERAL), topic(text), differ_in_accents(fact, text));
    // A script without spaces has no words to compare.
    let is_said = |word: &String| !is_misspelt && said.contains(word) || !word.is_ascii() && is_medical(text);
    topic(fact).difference(&general).map(is_said).collect()
}

/// An allergy or a condition ends only on words that name all of it, whatever a model makes of them.
pub fn may_end(fact: &str, text: &str) -> bool {
    !is_medical(fact) || !covered(fact, text).contains(&false)
}

/// As "I can eat eggs now" does of "allergic to eggs and nuts".
pub fn names_only_part(fact: &str, text: &str) -> bool {
    !may_end(fact, text) && covered(fact, text).contains(&true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_are_told_from_tastes() {
        let needs = "I have a nut allergy|Tôi dị ứng tôm|I can't eat pork|I use a wheelchair|Je suis allergique aux noix|\
            我对花生过敏|卵アレルギーがあります|I am diabetic|Tôi ăn chay|I can't have nuts|\
            Peanuts give me hives|Tôi không thể ăn tôm|ฉันแพ้ถั่วลิสง";
        assert_eq!(needs.split('|').find(|fact| !is_safety_need(fact)), None);
        let tastes = "I love the beach|I eat fish now|I like great eating places|Tôi thích chạy bộ";
        assert_eq!(tastes.split('|').find(|fact| is_safety_need(fact)), None);
    }

    #[test]
    fn an_allergy_ends_only_when_it_is_named() {
        for (fact, message, ends) in [
            ("I'm vegetarian with a peanut allergy", "I eat fish now", false),
            ("I'm vegetarian with a peanut allergy", "I'm not vegetarian any more", false),
            ("I have a severe peanut allergy", "I have a severe shrimp allergy", false),
            ("Tôi bị dị ứng tôm", "Tôi bị dị ứng cua", false),
            ("Tôi dị ứng dứa", "Tôi dị ứng dừa", false),
            ("I'm allergic to peanuts and shellfish", "I'm not allergic to shellfish", false),
            ("My son is allergic to peanuts", "I'm not allergic to peanuts", false),
            ("I am allergic to peanuts", "It's shrimp, not peanuts", true),
            ("I am diabetic", "I'm not diabetic after all", true),
            ("I am vegetarian", "I eat fish now", true),
        ] {
            assert_eq!(may_end(fact, message), ends, "{fact}; {message}");
        }
    }
}
