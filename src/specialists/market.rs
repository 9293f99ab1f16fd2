//! A stock market of fictional companies.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Offer, Refusal, Specialist, integer, no_such_tool, one_of, read, text};

const SOURCE: &str = "sample data: fictional companies, prices in thousand VND";
const SECTORS: [(&str, &str); 5] = [
    ("tourism", "du lịch, travel"),
    ("banking", "ngân hàng, bank, banks"),
    ("technology", "công nghệ, tech"),
    ("retail", "bán lẻ"),
    ("energy", "năng lượng"),
];

/// Symbol, name, sector, and the closes from last Friday to this one.
type Company = (&'static str, &'static str, &'static str, [f64; 6]);

const COMPANIES: [Company; 12] = [
    ("XSEA", "Sample Seaside Resorts", "tourism", [40.0, 40.6, 41.1, 40.9, 41.8, 43.2]),
    ("XAIR", "Sample Heron Air", "tourism", [22.5, 22.3, 22.8, 23.0, 23.1, 22.9]),
    ("XTUR", "Sample Lantern Tours", "tourism", [15.2, 15.0, 14.9, 15.1, 14.8, 15.0]),
    ("XDEL", "Sample Delta Bank", "banking", [31.0, 31.2, 30.8, 30.5, 30.6, 30.1]),
    ("XRIV", "Sample River Credit", "banking", [18.4, 18.5, 18.7, 18.6, 18.8, 18.9]),
    ("XBIT", "Sample Bamboo Software", "technology", [88.0, 89.5, 91.0, 90.2, 92.4, 94.6]),
    ("XNET", "Sample Kite Networks", "technology", [27.3, 27.0, 26.6, 26.9, 26.4, 25.7]),
    ("XMRT", "Sample Corner Markets", "retail", [54.0, 53.6, 53.9, 54.4, 54.2, 54.9]),
    ("XSLK", "Sample Silk Stores", "retail", [12.8, 12.9, 12.6, 12.5, 12.6, 12.4]),
    ("XSUN", "Sample Sunfield Power", "energy", [19.6, 19.9, 20.3, 20.1, 20.4, 20.8]),
    ("XWND", "Sample Monsoon Wind", "energy", [33.5, 33.1, 32.8, 33.0, 32.6, 32.5]),
    ("XHYD", "Sample Highland Hydro", "energy", [24.0, 24.1, 24.0, 24.2, 24.3, 24.3]),
];

pub struct Market;

#[derive(Deserialize)]
struct Arguments {
    limit: Option<usize>,
    symbol: Option<String>,
    sector: Option<String>,
}

fn percent(from: f64, to: f64) -> f64 {
    ((to / from - 1.0) * 10_000.0).round() / 100.0
}

fn today((.., closes): &Company) -> f64 {
    percent(closes[4], closes[5])
}

fn quote(company: &Company) -> Value {
    json!({ "symbol": company.0, "company": company.1, "price": company.3[5], "change_percent": today(company) })
}

/// `direction` is 1 for gainers and -1 for losers.
fn movers(direction: f64, limit: Option<usize>) -> Value {
    let mut moved: Vec<_> = COMPANIES.iter().filter(|company| direction * today(company) > 0.0).collect();
    moved.sort_by(|one, other| today(other).abs().total_cmp(&today(one).abs()));
    json!({ "source": SOURCE, "stocks": Value::from_iter(moved.into_iter().take(limit.unwrap_or(5).max(1)).map(quote)) })
}

fn week(sector: &str) -> Option<Value> {
    let members: Vec<_> = COMPANIES.iter().filter(|company| company.2.eq_ignore_ascii_case(sector)).collect();
    let average = members.iter().map(|(.., closes)| closes[5] / closes[0]).sum::<f64>() / members.len() as f64;
    let row = |(symbol, name, _, closes): &&Company| json!({ "symbol": symbol, "company": name, "price": closes[5], "week_change_percent": percent(closes[0], closes[5]) });
    Some(
        json!({ "source": SOURCE, "sector": members.first()?.2, "week_change_percent": percent(1.0, average), "stocks": Value::from_iter(members.iter().map(row)) }),
    )
}

#[async_trait]
impl Specialist for Market {
    fn name(&self) -> &'static str {
        "market"
    }

    fn offers(&self) -> Vec<Offer> {
        let limit = [("limit?", &integer(1, 30))];
        vec![
            Offer::new(
                "top_gainers",
                "The stocks that rose most in the last session.",
                "gaining shares, cổ phiếu tăng giá",
                &limit,
            ),
            Offer::new(
                "top_losers",
                "The stocks that fell most in the last session.",
                "losing or falling shares, cổ phiếu giảm giá",
                &limit,
            ),
            Offer::new(
                "stock_quote",
                "The price of one stock, by its symbol.",
                "giá mã cổ phiếu",
                &[("symbol", &text("Such as XSEA."))],
            ),
            Offer::new(
                "sector_week",
                "How the stocks of a sector did this week. Cổ phiếu của một ngành trong tuần này.",
                "shares, cổ phiếu ngành, tuần này",
                &[("sector", &one_of(&SECTORS))],
            ),
        ]
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let Arguments { limit, symbol, sector } = read(arguments)?;
        match tool {
            "top_gainers" => Ok(movers(1.0, limit)),
            "top_losers" => Ok(movers(-1.0, limit)),
            "stock_quote" => {
                let company = COMPANIES
                    .iter()
                    .find(|company| company.0.eq_ignore_ascii_case(symbol.as_deref().unwrap_or_default()));
                let unknown = || format!("The sample data has only {}.", COMPANIES.map(|company| company.0).join(", "));
                let mut quote = quote(company.ok_or_else(unknown)?);
                quote["source"] = SOURCE.into();
                Ok(quote)
            }
            "sector_week" => Ok(week(&sector.unwrap_or_default())
                .ok_or_else(|| format!("The sample data has only {}.", SECTORS.map(|sector| sector.0).join(", ")))?),
            _ => Err(no_such_tool()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_come_from_the_prices() {
        assert_eq!(
            movers(1.0, Some(1))["stocks"],
            json!([{ "symbol": "XSEA", "company": "Sample Seaside Resorts", "price": 43.2, "change_percent": 3.35 }])
        );
        assert_eq!(movers(-1.0, None)["stocks"][0]["symbol"], "XNET");
        assert_eq!(week("tourism").unwrap()["week_change_percent"], 2.82);
        assert_eq!(week("mining"), None);
    }
}
