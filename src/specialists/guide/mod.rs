//! A small travel guide to a handful of Vietnamese destinations.

mod places;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use self::places::{DESTINATIONS, DIETS, INTERESTS, PLACES};
use super::{Offer, Refusal, Specialist, integer, no_such_tool, one_of, read};
use crate::domain::text::fold;

const LONGEST_TRIP: u32 = 14;

pub struct Guide;

#[derive(Deserialize)]
struct Wish {
    destination: Option<String>,
    days: Option<u32>,
    interest: Option<String>,
    diet: Option<String>,
    language: Option<String>,
}

type Table = &'static [(&'static str, &'static str)];

/// The entry of `table` that has this name among its names.
fn look_up(table: Table, name: &Option<String>) -> Result<Option<&'static str>, Refusal> {
    let Some(name) = name.as_deref().map(fold) else { return Ok(None) };
    let found =
        table.iter().find(|(own, others)| others.split(", ").chain([*own]).any(|known| fold(known) == name.trim()));
    let choices =
        || format!("The sample data has only {}.", table.iter().map(|(own, _)| *own).collect::<Vec<_>>().join(", "));
    Ok(Some(found.ok_or_else(choices)?.0))
}

struct Request {
    destination: Option<&'static str>,
    interest: Option<&'static str>,
    diet: Option<&'static str>,
    in_vietnamese: bool,
}

impl Request {
    fn say(&self, word: &'static str) -> &'static str {
        let entry = DESTINATIONS
            .iter()
            .chain(&INTERESTS)
            .chain(&DIETS)
            .find(|(own, _)| *own == word)
            .filter(|_| self.in_vietnamese);
        entry.and_then(|(_, others)| others.split(", ").next()).unwrap_or(word)
    }

    /// The kinds and names of what suits the diet, those of the wished interest first.
    fn places(&self, destination: &str) -> Vec<(&'static str, &'static str)> {
        let suitable =
            PLACES.iter().filter(|(at, kind, _)| *at == destination && !(self.diet.is_some() && *kind == "food"));
        let mut places: Vec<_> =
            suitable.map(|(_, kind, name)| (if *kind == "vegetarian" { "food" } else { *kind }, *name)).collect();
        places.sort_by_key(|(kind, _)| Some(*kind) != self.interest);
        places
    }

    fn of_interest(&self, destination: &str) -> Vec<(&'static str, &'static str)> {
        self.places(destination)
            .into_iter()
            .filter(|(kind, _)| self.interest.is_none_or(|interest| interest == *kind))
            .collect()
    }

    fn itinerary(&self, destination: &str, days: u32) -> Value {
        let (meals, sights): (Vec<_>, Vec<_>) =
            self.places(destination).into_iter().partition(|(kind, _)| *kind == "food");
        let free = if self.in_vietnamese { "Tự do" } else { "Free time" };
        let mut sights = sights
            .into_iter()
            .map(|(kind, name)| format!("{name} ({})", self.say(kind)))
            .chain(std::iter::repeat(free.to_owned()));
        let day = |(day, (_, meal)): (u32, &(_, _))| json!({ "day": day, "morning": sights.next(), "afternoon": sights.next(), "dinner": meal });
        (1..=days).zip(meals.iter().cycle()).map(day).collect()
    }

    fn suggestions(&self) -> Value {
        let mut ranked: Vec<_> = DESTINATIONS
            .iter()
            .map(|(name, _)| (*name, self.of_interest(name)))
            .filter(|(_, places)| !places.is_empty())
            .collect();
        ranked.sort_by_key(|(_, places)| std::cmp::Reverse(places.len()));
        let row = |(name, places): (_, Vec<(_, _)>)| json!({ "destination": self.say(name), "highlights": Value::from_iter(places.iter().take(3).map(|(_, name)| *name)) });
        ranked.into_iter().take(3).map(row).collect()
    }
}

#[async_trait]
impl Specialist for Guide {
    fn name(&self) -> &'static str {
        "guide"
    }

    fn offers(&self) -> Vec<Offer> {
        let (destination, days, language) = (one_of(&DESTINATIONS), integer(1, LONGEST_TRIP), super::language());
        let (interest, diet) = (one_of(&INTERESTS), one_of(&DIETS));
        let all = [
            ("days?", &days),
            ("destination", &destination),
            ("interest?", &interest),
            ("diet?", &diet),
            ("language?", &language),
        ];
        vec![
            Offer::new(
                "plan_trip",
                "Plans an itinerary of some days in one city.",
                "weekend, lên lịch trình, kế hoạch",
                &all,
            ),
            Offer::new(
                "find_places",
                "Lists things to see, visit and eat in one city.",
                "địa điểm tham quan, chơi gì, ăn gì",
                &all[1..],
            ),
            Offer::new(
                "suggest_destinations",
                "Suggests where to go next.",
                "recommend, gợi ý điểm đến, nên đi đâu",
                &all[2..],
            ),
        ]
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let wish: Wish = read(arguments)?;
        let request = Request {
            destination: look_up(&DESTINATIONS, &wish.destination)?,
            interest: look_up(&INTERESTS, &wish.interest)?,
            diet: look_up(&DIETS, &wish.diet)?,
            in_vietnamese: wish.language.as_deref() == Some("vi"),
        };
        let destination = || request.destination.ok_or("Name a destination.");
        let (name, content) = match tool {
            "plan_trip" => {
                ("itinerary", request.itinerary(destination()?, wish.days.unwrap_or(2).clamp(1, LONGEST_TRIP)))
            }
            "find_places" => (
                "places",
                request
                    .of_interest(destination()?)
                    .into_iter()
                    .map(|(kind, name)| json!({ "name": name, "kind": request.say(kind) }))
                    .collect(),
            ),
            "suggest_destinations" => ("destinations", request.suggestions()),
            _ => return Err(no_such_tool()),
        };
        let [destination, interest, diet] =
            [request.destination, request.interest, request.diet].map(|word| word.map(|word| request.say(word)));
        Ok(
            json!({ "destination": destination, "interest": interest, "diet": diet, "source": "sample data", name: content }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_plan_follows_the_interest_and_the_diet() {
        let wish = json!({ "destination": "đà nẵng", "days": 4, "interest": "culture", "diet": "vegan" });
        let days = Guide.call("plan_trip", wish).await.unwrap()["itinerary"].take();
        assert_eq!(
            days[0],
            json!({ "day": 1, "morning": "Bảo tàng Điêu khắc Chăm (culture)", "afternoon": "Cầu Rồng (culture)", "dinner": "Mì Quảng chay" })
        );
        assert_eq!(days[3]["morning"], "Free time");
        assert!(Guide.call("plan_trip", json!({ "destination": "Paris" })).await.is_err());
    }
}
