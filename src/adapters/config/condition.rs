//! A rule's `when`, in CEL.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Program, Value,
    common::ast::{EntryExpr, Expr, LiteralValue},
    extractors::Arguments,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::domain::rules::{Case, Condition};

const LONGEST: usize = 1_000;
/// The parser recurses for each level.
const DEEPEST: i32 = 16;
const VARIABLES: [&str; 4] = ["args", "user", "now", "recent"];
const USER_FIELDS: [&str; 3] = ["id", "roles", "claims"];
/// Whole numbers below this are exact as floats.
const LARGEST_EXACT: f64 = 9e15;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct When(pub Condition);

impl TryFrom<String> for When {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.chars().count() > LONGEST {
            return Err(format!("`when` must have at most {LONGEST} characters"));
        }
        let step = |letter| i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        if text
            .chars()
            .try_fold(0, |depth, letter| Some(depth + step(letter)).filter(|depth| *depth <= DEEPEST))
            .is_none()
        {
            return Err(format!("`when` must nest at most {DEEPEST} brackets deep"));
        }
        let program = Program::compile(&text).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!("at character {}: {}", error.pos.1, error.msg));
            format!("`when` is not CEL, {}", first.unwrap_or_default())
        })?;
        let mut names = Names { of_actions: vec!["args".into()], ..Names::default() };
        names.read(program.expression())?;
        if matches!(&program.expression().expr, Expr::Literal(literal) if !matches!(literal, LiteralValue::Boolean(_)))
        {
            return Err("`when` must be true or false".into());
        }
        let test = Box::new(move |case: &Case| match program.execute(&context(case)?).ok()? {
            Value::Bool(holds) => Some(holds),
            _ => None,
        });
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self(Condition { text, arguments: names.arguments, reads_recent: names.reads_recent, test }))
    }
}

/// What an expression names. The library finds a wrong name only when it gets to it.
#[derive(Default)]
struct Names {
    arguments: Vec<String>,
    reads_recent: bool,
    /// The variables that a macro such as `map` brings.
    bound: Vec<String>,
    /// The variables that hold an action's arguments.
    of_actions: Vec<String>,
}

impl Names {
    fn read(&mut self, node: &IdedExpr) -> Result<(), String> {
        let inner: Vec<&IdedExpr> = match &node.expr {
            Expr::Ident(name) if VARIABLES.contains(&name.as_str()) || self.bound.contains(name) || is_type(name) => {
                self.reads_recent |= name == "recent";
                Vec::new()
            }
            Expr::Ident(name) => return Err(format!("`when` names `{name}`, but sees only {}", VARIABLES.join(", "))),
            Expr::Select(select) => {
                self.read_field(&select.operand, &select.field)?;
                vec![&select.operand]
            }
            Expr::Call(call) => {
                match (call.func_name.as_str(), &call.args[..]) {
                    ("_[_]", [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }])
                    | ("@in", [IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }, of]) => {
                        self.read_field(of, field)?
                    }
                    (name, _) if !is_function(name) => {
                        return Err(format!("`when` calls `{name}`, which is no function"));
                    }
                    _ => {}
                }
                call.target.as_deref().into_iter().chain(&call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.bound
                    .extend([each.iter_var.clone(), each.accu_var.clone()].into_iter().chain(each.iter_var2.clone()));
                if matches!(&each.iter_range.expr, Expr::Ident(name) if name == "recent") {
                    self.of_actions.push(each.iter_var.clone());
                }
                vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result]
            }
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => {
                let entries = map.entries.iter().flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                });
                entries.collect()
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
        };
        inner.into_iter().try_for_each(|node| self.read(node))
    }

    fn read_field(&mut self, of: &IdedExpr, field: &str) -> Result<(), String> {
        match &of.expr {
            Expr::Ident(name) if self.of_actions.contains(name) => self.arguments.push(field.to_owned()),
            Expr::Ident(name) if name == "user" && !USER_FIELDS.contains(&field) => {
                return Err(format!("`when` names `user.{field}`, but `user` has only {}", USER_FIELDS.join(", ")));
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_undeclared(source: &str) -> bool {
    let outcome = Program::compile(source).ok().map(|program| program.execute(&functions()));
    matches!(outcome, Some(Err(ExecutionError::UndeclaredReference(_))))
}

/// Such as `int` in `type(args.amount) == int`.
fn is_type(name: &str) -> bool {
    !is_undeclared(name)
}

fn is_function(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
        || !is_undeclared(&format!("{name}(0)"))
        || !is_undeclared(&format!("''.{name}()"))
}

fn functions() -> Context<'static, 'static> {
    static STANDARD: LazyLock<Arc<Env>> = LazyLock::new(|| Env::stdlib().into());
    let mut context = Context::with_env(STANDARD.clone());
    let _ = context.add_function("sum", sum);
    context
}

fn context(case: &Case) -> Option<Context<'static, 'static>> {
    let mut context = functions();
    let user = json!({ "id": case.user, "roles": case.identity.roles, "claims": case.identity.claims });
    context.add_variable_from_value("args", value_of(case.arguments));
    context.add_variable_from_value("user", value_of(&user));
    context.add_variable_from_value("now", Value::Timestamp(case.now.to_string().parse().ok()?));
    context.add_variable_from_value(
        "recent",
        Value::List(Arc::new(case.recent.unwrap_or_default().iter().map(value_of).collect())),
    );
    Some(context)
}

fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number_of(number.as_f64().unwrap_or(f64::NAN)), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(value_of).collect())),
        Json::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), value_of(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

/// A model writes 20 or 20.0 as it pleases, and CEL keeps the two apart.
fn number_of(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < LARGEST_EXACT { Value::Int(float as i64) } else { Value::Float(float) }
}

/// Adds numbers and lists of numbers, whole or not. CEL's `+` takes only two of one kind.
fn sum(Arguments(terms): Arguments) -> Result<Value, ExecutionError> {
    fn add(terms: &[Value]) -> Option<f64> {
        let one = |term: &Value| match term {
            Value::Int(whole) => Some(*whole as f64),
            Value::Float(float) => Some(*float),
            Value::List(items) => add(items),
            _ => None,
        };
        terms.iter().map(one).sum()
    }
    add(&terms).map(number_of).ok_or_else(|| ExecutionError::function_error("sum", "it adds only numbers"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::rules::Identity;

    fn compiled(text: &str) -> Result<Condition, String> {
        When::try_from(text.to_owned()).map(|when| when.0)
    }

    #[test]
    fn a_condition_sees_the_call_the_user_the_time_and_the_day_before() {
        let identity =
            Identity { roles: vec!["gold".into()], claims: json!({ "tier": 3 }).as_object().unwrap().clone() };
        let (arguments, recent) = (json!({ "amount": 19.5, "nights": 2.0, "code": "AB-1" }), [json!({ "amount": 20 })]);
        let now = "2026-12-25T10:00:00Z".parse().unwrap();
        let case = Case { arguments: &arguments, user: "alice", identity: &identity, now, recent: Some(&recent) };
        for (text, holds) in [
            ("args.amount > 19 && args.amount <= 50", Some(true)),
            ("args.nights + 1 == 3", Some(true)),
            ("double(args.nights) / 4.0 == 0.5", Some(true)),
            ("args.code.startsWith('AB') && args.code.matches('^[A-Z]+-[0-9]$')", Some(true)),
            ("user.id == 'alice' && 'gold' in user.roles && user.claims.tier >= 3", Some(true)),
            ("now.getHours() == 10 && now > timestamp('2026-01-01T00:00:00Z')", Some(true)),
            ("sum(recent.map(r, r.amount), args.amount) == 39.5 && size(recent) == 1", Some(true)),
            ("recent.exists(r, r.amount > 20)", Some(false)),
            ("has(args.note) && args.note == 'x'", Some(false)),
            ("args.note == 'x'", None),
            ("args.code > 5", None),
            ("args.amount", None),
            ("user.claims.missing", None),
        ] {
            assert_eq!((compiled(text).unwrap().test)(&case), holds, "{text}");
        }
    }

    #[test]
    fn it_tells_which_arguments_it_names() {
        let condition = compiled("!has(args.a) || args['b'] > 1 || 'c' in args || recent.exists(r, r.d == 1)").unwrap();
        assert_eq!((condition.arguments.join(""), condition.reads_recent), ("abcd".into(), true));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [
            ("args.amount >", "not CEL"),
            ("amount > 5", "`amount`"),
            ("'a' in user.role", "user.role"),
            ("total(recent) > 5", "`total`"),
            ("500", "true or false"),
            (&format!("{}true{}", "(".repeat(400), ")".repeat(400)), "brackets"),
        ] {
            assert!(compiled(text).unwrap_err().contains(named), "{text}");
        }
    }
}
